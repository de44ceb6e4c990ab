package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/rivet/rivet/internal/store"
)

// suspendBetweenWrites makes Ctrl-Z wait for a commit in progress. Stopped in the middle of one, the
// process would keep every other from the store, `run cancel` included. It lasts until the process
// ends, as Go cannot give the signal its default action back.
func suspendBetweenWrites(records *store.Store) {
	suspend, resumed := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(suspend, syscall.SIGTSTP)
	go func() {
		for range suspend {
			records.BetweenWrites(context.Background(), func() {
				signal.Notify(resumed, syscall.SIGCONT)
				defer signal.Stop(resumed)
				if syscall.Kill(os.Getpid(), syscall.SIGSTOP) == nil {
					<-resumed // The call may return before this thread has stopped.
				}
			})
		}
	}()
}
