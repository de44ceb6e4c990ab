package engine_test

import (
	"crypto/rand"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/engine"
	"github.com/rivet/rivet/internal/localserver"
)

// BenchmarkCommand times the engine's part in a command: connect, start a worker on a new
// queue, run three activities, and leave.
func BenchmarkCommand(b *testing.B) {
	command := func(b *testing.B, stateDir string) {
		e, err := engine.Connect(b.Context(), engine.Options{StateDir: stateDir})
		require.NoError(b, err)
		defer e.Close()
		queue := rand.Text()
		defer serve(b, e, queue).Stop()
		runSteps(b, e, queue)
	}
	stop := func(b *testing.B, stateDir string) {
		b.StopTimer()
		defer b.StartTimer()
		_, err := localserver.Stop(b.Context(), stateDir)
		require.NoError(b, err)
	}
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			dir := b.TempDir()
			command(b, dir)
			stop(b, dir)
		}
	})
	dir := newStateDir(b)
	b.Run("cold", func(b *testing.B) {
		command(b, dir)
		for b.Loop() {
			stop(b, dir)
			command(b, dir)
		}
	})
	b.Run("warm", func(b *testing.B) {
		command(b, dir)
		for b.Loop() {
			command(b, dir)
		}
	})
}
