package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/remote/shellquote"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/temporal/localserver"
)

func serverCommand(a *app) *cobra.Command {
	verb := func(name, summary, example string, do func(context.Context, *site.Site) error) *cobra.Command {
		return &cobra.Command{
			Use: name, Short: summary, Example: "  " + example, Args: takes(),
			RunE: a.inProject(func(ctx context.Context, at *site.Site, _ []string) error { return do(ctx, at) }),
		}
	}
	return noun("server", "Control the project's local Temporal server",
		verb("status", "Say whether the server is running", "starter server status", a.serverStatus),
		verb("stop", "Stop the server. Open runs, schedules and notifications wait until it is next started", "starter server stop", a.serverStop),
		verb("env", "Start the server, and print the settings that point the temporal CLI at it",
			`eval "$(starter server env)"; temporal workflow list`, a.serverEnv))
}

type serverState struct {
	Running   bool      `json:"running"`
	PID       int       `json:"pid,omitempty"`
	Address   string    `json:"address,omitempty"`
	StartedAt time.Time `json:"started_at,omitzero"`
	Log       string    `json:"log,omitempty"`
	StateDir  string    `json:"state_dir"`
}

func (a *app) serverStatus(_ context.Context, at *site.Site) error {
	server, running, err := localserver.Find(at.StateDir)
	if err != nil {
		return err
	}
	state := serverState{Running: running, StateDir: at.StateDir}
	if running {
		state.PID, state.Address, state.StartedAt, state.Log = server.PID, server.Address, server.StartedAt, server.LogPath()
	}
	switch {
	case a.wantsJSON():
		return render.JSON(a.out, state)
	case running:
		fmt.Fprintf(a.out, "The server is running at %s (process %d), since %s.\nIts log is %s\n",
			state.Address, state.PID, render.Time(state.StartedAt), render.Line(state.Log))
	default:
		fmt.Fprintln(a.out, "The server is not running. It starts when it is needed.")
	}
	return nil
}

func (a *app) serverStop(ctx context.Context, at *site.Site) error {
	wasRunning, err := localserver.Stop(ctx, at.StateDir)
	if wasRunning {
		a.warnOfStoppedSchedules(ctx)
	}
	switch err = cmp.Or(err, a.stopCourier(ctx, at)); {
	case err != nil:
		return err
	case a.wantsJSON():
		return render.JSON(a.out, map[string]bool{"running": false, "was_running": wasRunning})
	case wasRunning:
		fmt.Fprintln(a.out, "The server has stopped.")
	default:
		fmt.Fprintln(a.out, "The server was not running.")
	}
	return nil
}

func (a *app) warnOfStoppedSchedules(ctx context.Context) {
	records, err := a.store(ctx)
	if err != nil {
		return // The server has stopped all the same.
	}
	names, _ := records.Schedules(ctx)
	for i, id := range names {
		names[i] = strings.TrimPrefix(id, a.site.Name+"-")
	}
	if len(names) > 0 {
		a.warn(fmt.Sprintf("Schedules do not run while the server is stopped: %s. Start it again with `starter schedule list`.", strings.Join(names, ", ")))
	}
}

func (a *app) serverEnv(ctx context.Context, at *site.Site) error {
	if err := at.MakeStateDir(); err != nil {
		return err
	}
	server, err := localserver.Ensure(ctx, at.StateDir, at.Settings.ServerIdle)
	if err != nil {
		return err
	}
	defer server.Release()
	settings := map[string]string{}
	for _, setting := range server.Env() {
		name, value, _ := strings.Cut(setting, "=")
		if settings[name] = value; !a.wantsJSON() {
			fmt.Fprintf(a.out, "export %s=%s\n", name, shellquote.Word(value))
		}
	}
	if a.wantsJSON() {
		return render.JSON(a.out, settings)
	}
	return nil
}
