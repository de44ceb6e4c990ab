package cli

import (
	"context"
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
)

// hideTyping turns echo off. Unlike term.ReadPassword, it leaves the read to the caller, who can
// then restore the terminal on Ctrl-C.
func hideTyping(keyboard *os.File) (restore func(), err error) {
	fd := int(keyboard.Fd())
	shown, err := unix.IoctlGetTermios(fd, getTermios)
	if err != nil {
		return nil, err
	}
	hidden := *shown
	hidden.Lflag &^= unix.ECHO
	return func() { _ = unix.IoctlSetTermios(fd, setTermios, shown) }, unix.IoctlSetTermios(fd, setTermios, &hidden)
}

// discardTyping forgets a line that has been begun and not entered.
func discardTyping(keyboard *os.File) {
	if state, err := unix.IoctlGetTermios(int(keyboard.Fd()), getTermios); err == nil {
		_ = unix.IoctlSetTermios(int(keyboard.Fd()), flushAndSetTermios, state) // The terminal may have gone.
	}
}

func untilInterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, unix.SIGTERM)
}
