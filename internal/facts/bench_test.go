package facts_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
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

// BenchmarkQuery filters 10,000 targets with 50 KB of facts each. Its baseline parses each
// target's facts whole, one after another. The peak covers storing them too.
func BenchmarkQuery(b *testing.B) {
	const targets, size, batch, allowedMegabytes = 10_000, 50 << 10, 100, 200
	f, names := newFleet(b), make([]string, targets)
	for i := range names {
		names[i] = "host" + strconv.Itoa(i)
	}
	text := largeFacts(b, size)
	// The second collection is kept as its difference from the first, which is the slower to read.
	position := 0
	for _, collected := range []string{text, strings.Replace(text, `"uptime_seconds":`, `"uptime_seconds":1`, 1)} {
		model := f.gathering("", time.Now(), collected)
		for some := range slices.Chunk(names, batch) {
			var steps []store.StepResult
			for _, name := range some {
				gathering := *model.Facts
				gathering.Target = name
				position++
				steps = append(steps, store.StepResult{Position: position, Step: model.Step, Facts: &gathering})
			}
			require.NoError(b, f.Store.SaveSteps(b.Context(), "run", steps...))
		}
	}
	filter, err := facts.ParseFilter(`.os.family == "Debian" and .processors.count > 1`)
	require.NoError(b, err)

	began := time.Now()
	for _, name := range names {
		known, err := f.Read(b.Context(), name)
		require.NoError(b, err)
		_, err = filter.Matches(b.Context(), known.Merged)
		require.NoError(b, err)
	}
	whole := time.Since(began)

	for b.Loop() {
		matched := 0
		_, err := f.Select(b.Context(), names, filter, func(facts.Known) error {
			matched++
			return nil
		})
		require.NoError(b, err)
		require.Equal(b, targets, matched)
	}
	b.ReportMetric(whole.Seconds(), "baseline-s")
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N)/whole.Seconds(), "ratio")
	b.ReportMetric(peakMegabytes(b), "peak-MB")
	require.Less(b, peakMegabytes(b), float64(allowedMegabytes))
}
