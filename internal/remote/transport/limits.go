package transport

import (
	"math"
	"syscall"
)

const (
	// reservedFiles are left for the store, Temporal and the rest of the process.
	reservedFiles = 200
	// filesPerTarget is a child process's three pipes and handle, plus one idle connection.
	filesPerTarget = 5
	// idleCeiling bounds the memory and remote processes that idle connections hold.
	idleCeiling = 512
)

// MaxConcurrency lowers wanted to the number of targets that the limit on open files allows.
func MaxConcurrency(wanted int) int { return min(wanted, targetsWithin(openFileLimit())) }

func defaultMaxIdle() int { return min(idleCeiling, targetsWithin(openFileLimit())) }

func targetsWithin(files int) int { return max(1, (files-reservedFiles)/filesPerTarget) }

func openFileLimit() int {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // Fails only on bad arguments.
	return int(min(limit.Cur, math.MaxInt32))
}
