package facts_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/facts"
	"github.com/rivet/rivet/internal/store"
)

// largeFacts pads a real collection with a list of packages.
func largeFacts(b *testing.B, size int) string {
	values, packages, random := parse(b, collection(b, "first")), data.Map{}, rand.New(rand.NewPCG(1, 1))
	values["packages"] = packages
	for {
		packages[fmt.Sprintf("lib%x", random.Uint32())] = data.Map{"version": fmt.Sprint("1.", random.Uint32()), "provider": "apt"}
		text, err := data.Encode(values)
		require.NoError(b, err)
		if len(text) >= size {
			return string(text)
		}
	}
}

// peakMegabytes is the most memory that this process has held, SQLite's included.
func peakMegabytes(b *testing.B) float64 {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	if runtime.GOOS == "darwin" {
		return float64(usage.Maxrss) / 1e6
	}
	return float64(usage.Maxrss) * 1024 / 1e6
}

// BenchmarkQuery filters 10,000 targets with 50 KB of facts each. The peak covers storing them too.
func BenchmarkQuery(b *testing.B) {
	const targets, size, batch, allowedMegabytes = 10_000, 50 << 10, 100, 200
	f, names := newFleet(b), make([]string, targets)
	for i := range names {
		names[i] = "host" + strconv.Itoa(i)
	}
	model := f.gathering("", time.Now(), largeFacts(b, size))
	for some := range slices.Chunk(names, batch) {
		var steps []store.StepResult
		for _, name := range some {
			gathering := *model.Facts
			gathering.Target = name
			model.Position++
			steps = append(steps, store.StepResult{Position: model.Position, Step: model.Step, Facts: &gathering})
		}
		require.NoError(b, f.Store.SaveSteps(b.Context(), "run", steps...))
	}
	filter, err := facts.ParseFilter(`.os.family == "Debian" and .processors.count > 1`)
	require.NoError(b, err)

	for b.Loop() {
		matched := 0
		_, err := f.Select(b.Context(), names, filter, func(facts.Known) error {
			matched++
			return nil
		})
		require.NoError(b, err)
		require.Equal(b, targets, matched)
	}
	b.ReportMetric(peakMegabytes(b), "peak-MB")
	require.Less(b, peakMegabytes(b), float64(allowedMegabytes))
}
