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

func untilInterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, unix.SIGTERM)
}
