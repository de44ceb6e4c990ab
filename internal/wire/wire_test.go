package wire_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/wire"
)

func TestAmounts(t *testing.T) {
	for _, c := range []struct {
		amount          wire.Amount
		total, down, up int
	}{{"5", 3, 5, 5}, {"10%", 5, 0, 1}, {"7%", 100, 7, 7}, {"29%", 100, 29, 29}, {"2.5 %", 1000, 25, 25}, {"100%", 9, 9, 9}, {"0", 9, 0, 0}} {
		down, err := c.amount.Of(c.total, math.Floor)
		require.NoError(t, err)
		up, _ := c.amount.Of(c.total, math.Ceil)
		assert.Equal(t, [2]int{c.down, c.up}, [2]int{down, up}, c.amount)
	}
	for _, bad := range []wire.Amount{"", "-1", "1.5", "101%", "NaN%", "half"} {
		_, err := bad.Of(10, math.Ceil)
		assert.Error(t, err, bad)
	}
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{"90": 90 * time.Second, "0.5": time.Second / 2, "1h30m": 90 * time.Minute, "7d": 168 * time.Hour} {
		got, err := wire.ParseDuration(text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, bad := range []string{"", "-5s", "soon", "NaN"} {
		_, err := wire.ParseDuration(bad)
		assert.Error(t, err, bad)
	}
}

func TestABriefHoldsNothingThatUsersCodePrinted(t *testing.T) {
	assert.Equal(t, "It ended with exit code 3.", wire.BriefOf(fault.New(fault.Task, "stderr: hunter2").With("exit_code", 3)).Reason)
	assert.NotContains(t, wire.BriefOf(fault.New("site/own", "hunter2")).Reason, "hunter2")
	assert.Equal(t, "refused", wire.BriefOf(fault.New(fault.Connect, "refused")).Reason)
	assert.Len(t, []rune(wire.BriefOf(fault.New(fault.Connect, "%s", strings.Repeat("é", 5000))).Reason), 300)
}

func TestShorten(t *testing.T) {
	assert.Equal(t, "abé", wire.Shorten("abé", 3))
	assert.Equal(t, "aé…", wire.Shorten("aébc", 3))
}
