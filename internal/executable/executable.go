// Package executable makes it safe to run a file that this process has written, and to outlive a parent.
package executable

import "syscall"

// Write calls write, which must close the files that it opens, and must start no process.
//
// A child that another goroutine forks holds a copy of every open file until it has become its own
// program. Linux refuses to run a file that anyone has open for writing ("text file busy"), so no
// child may be forked meanwhile. Renaming the file afterwards would not help.
func Write(write func() error) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return write()
}
