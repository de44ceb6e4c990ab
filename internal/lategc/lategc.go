// Package lategc puts off the first garbage collection, so that a short command needs none.
//
// It works by being imported. A call from main would come too late, as the embedded Temporal
// server's packages set off several collections while they initialise. This package depends on so
// little that it initialises before them. GOGC overrides it.
package lategc

import (
	"os"
	"runtime"
	"runtime/debug"
)

const (
	// firstPercent puts the first collection at 64 MB, 16 times Go's minimum heap.
	firstPercent = 1600
	laterPercent = 200
)

func init() {
	if os.Getenv("GOGC") != "" {
		return
	}
	debug.SetGCPercent(firstPercent)
	// The first collection finds this garbage. Anything smaller might share a block with live data.
	runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, laterPercent)
}
