// Package lategc puts off garbage collection, so that a short command spends next to no time on it.
//
// It works by being imported. A call from main would come too late, as the packages of an embedded
// Temporal server set off several collections while they initialise. This package depends on so
// little that it initialises before most. GOGC overrides it.
package lategc

import (
	"os"
	"runtime"
	"runtime/debug"
)

const (
	// firstPercent puts the next collection at 64 MB, 16 times Go's minimum heap.
	firstPercent = 1600
	laterPercent = 200
)

func init() {
	if os.Getenv("GOGC") != "" {
		return
	}
	debug.SetGCPercent(firstPercent)
	// That collection finds this garbage. Anything smaller might share a block with live data.
	runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, laterPercent)
}
