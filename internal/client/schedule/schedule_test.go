package schedule

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/rivet/rivet/internal/bolt/project"
	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/settings"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/temporal/engine"
	"github.com/rivet/rivet/internal/temporal/localserver"
	"github.com/rivet/rivet/internal/testing/built"
	"github.com/rivet/rivet/internal/wire"
)

func TestMain(m *testing.M) {
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "TEMPORAL_") || strings.HasPrefix(name, "RIVET_STORE_") {
			_ = os.Unsetenv(name)
		}
	}
	_ = os.Setenv("TEMPORAL_CONFIG_FILE", os.DevNull)
	built.Main(m)
}

// connect starts a real Temporal server.
func connect(t *testing.T) Schedules {
	built.NeedServer(t)
	at := &site.Site{Project: &project.Project{Dir: t.TempDir()}, Name: "demo", StateDir: filepath.Join(t.TempDir(), "state"), Settings: settings.Defaults()}
	c, err := client.Connect(t.Context(), at, client.Dial, engine.Options{}, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(func() {
		c.Close()
		_, err := localserver.Stop(context.Background(), at.StateDir)
		assert.NoError(t, err)
	})
	return Schedules{c}
}

func refresh(group string) client.Order {
	return client.Order{Command: wire.FactRefresh, Subject: "on " + group, Input: json.RawMessage(`{"targets":"` + group + `"}`)}
}

func TestTemporalTicksWhenCronWould(t *testing.T) {
	all := connect(t)
	for i, timing := range []Timing{
		{Cron: "15 3 * * *"}, {Cron: " 15  3 * * ? "}, {Cron: "@weekly"}, {Cron: "0 6 * * MON-fri", TimeZone: "Asia/Kolkata"},
		{Cron: "0 12 1 jan,jul *", TimeZone: "America/New_York"}, {Cron: "0 0 * * 7"}, {Cron: "0 0 * * 5-7"}, {Cron: "0 0 * * 1-7/2"},
		{Cron: "*/10 2/5 */2 * *"}, {Cron: "0 0 * * */2"},
		{Cron: "0 0 13 * 5"}, // The 13th, and also every Friday.
	} {
		require.NoError(t, timing.Check())
		times := nextTimes(t, all, strconv.Itoa(i), timing)
		zone, err := time.LoadLocation(timing.TimeZone)
		require.NoError(t, err)
		cron, err := timing.parseCron()
		require.NoError(t, err)
		for n, tick := range times[1:] {
			assert.Equal(t, cron.Next(times[n].In(zone)).UTC(), tick.UTC(), timing)
		}
	}

	for _, tick := range nextTimes(t, all, "aligned", Timing{Every: 6 * hour, TimeZone: "Asia/Kolkata"}) {
		assert.Zero(t, tick.Sub(tick.Truncate(6*time.Hour)))
	}
	var delays time.Duration
	for _, tick := range nextTimes(t, all, "jittered", Timing{Every: 6 * hour, Jitter: hour}) {
		delay := tick.Sub(tick.Truncate(6 * time.Hour))
		assert.LessOrEqual(t, delay, time.Hour)
		delays += delay
	}
	assert.Positive(t, delays)
}

func nextTimes(t *testing.T, all Schedules, name string, timing Timing) []time.Time {
	_, err := all.Create(t.Context(), name, timing, refresh("all"), false)
	require.NoError(t, err, timing)
	described, err := all.Describe(t.Context(), name)
	require.NoError(t, err)
	require.Len(t, described.NextTimes, timesShown)
	assert.Equal(t, timing.normal(), described.Timing, "it reads back from Temporal's calendars")
	outcome, err := all.Create(t.Context(), name, timing, refresh("all"), false)
	require.NoError(t, err, timing)
	assert.Equal(t, Unchanged, outcome)
	return described.NextTimes
}

func TestChangingAScheduleIsExplicit(t *testing.T) {
	all, ctx, daily := connect(t), t.Context(), Timing{Cron: "0 3 * * *"}
	var together errgroup.Group
	outcomes := make([]Outcome, 3)
	for i := range outcomes {
		together.Go(func() (err error) {
			outcomes[i], err = all.Create(ctx, "a", daily, refresh("web"), false)
			return err
		})
	}
	require.NoError(t, together.Wait())
	assert.ElementsMatch(t, []Outcome{Created, Unchanged, Unchanged}, outcomes)

	outcome, err := all.Create(ctx, "a", Timing{Cron: "0  3 * * *", TimeZone: "UTC"}, refresh("web"), false)
	require.NoError(t, err)
	assert.Equal(t, Unchanged, outcome)
	_, err = all.Create(ctx, "a", Timing{Every: hour}, refresh("web"), false)
	assert.True(t, fault.Is(err, KindExists), err)
	_, err = all.Create(ctx, "a", daily, refresh("db"), false)
	assert.True(t, fault.Is(err, KindExists), err)

	require.NoError(t, all.Pause(ctx, "a"))
	outcome, err = all.Create(ctx, "a", Timing{Every: 24 * hour}, refresh("db"), true)
	require.NoError(t, err)
	assert.Equal(t, Replaced, outcome)
	listed, err := all.List(ctx)
	require.NoError(t, err)
	require.Len(t, listed, 1)
	assert.True(t, listed[0].Paused)
	assert.Equal(t, "facts refresh on db", listed[0].Action)

	require.NoError(t, all.Resume(ctx, "a"))
	described, err := all.Describe(ctx, "a")
	require.NoError(t, err)
	assert.Zero(t, described.NextTimes[0].UTC().Hour())
	assert.Equal(t, 24*time.Hour, described.NextTimes[1].Sub(described.NextTimes[0]))

	require.NoError(t, all.Delete(ctx, "a"))
	listed, err = all.List(ctx)
	require.NoError(t, err)
	assert.Empty(t, listed)
	for _, err := range []error{all.Pause(ctx, "a"), all.Resume(ctx, "a"), all.Trigger(ctx, "a"), all.Delete(ctx, "a"), all.Delete(ctx, "never")} {
		assert.True(t, fault.Is(err, KindUnknown), err)
	}
}
