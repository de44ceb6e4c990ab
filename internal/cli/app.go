package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"sync"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/settings"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/temporal/engine"
)

const (
	formatHuman = "human"
	formatJSON  = "json"
)

// clients are how commands reach Temporal, and leave a worker or a courier behind.
type clients struct {
	dial               client.Dialer
	background         func(*site.Site, record.Run) error
	notifyInBackground func(at *site.Site, turn string) error
}

// app holds the global flags, and opens the project, the store and Temporal on first need.
type app struct {
	*console
	settings settings.Settings
	// malformed is the error in reading the settings. It waits until a project is needed.
	malformed error

	clients
	boltLink
	logging
	notifying
	projectDir string
	format     string
	engine     engine.Options
	debug      bool
	clearCache bool
	scheduling *scheduling
	// began says that the command line was accepted.
	began bool

	site     *site.Site
	records  *store.Store
	client   *client.Client
	warned   sync.Map
	warnings warningList
}

// warningList keeps a command's own warnings for its JSON. Its worker may add some at any time.
type warningList struct {
	mutex sync.Mutex
	texts []string
}

func (l *warningList) add(text string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.texts = append(l.texts, text)
}

func (l *warningList) list() []string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return slices.Clone(l.texts)
}

func (a *app) wantsJSON() bool {
	if a.format == "" && a.site != nil {
		return a.site.Project.Format == formatJSON
	}
	return a.format == formatJSON
}

// firstTime keeps a warning from showing once for each target, or for both starter and its worker.
func (a *app) firstTime(warning string) bool {
	_, seen := a.warned.LoadOrStore(warning, true)
	return !seen
}

func (a *app) warn(message string) {
	if !a.firstTime(message) {
		return
	}
	message = a.hint(message)
	a.warnings.add(message)
	if a.logs.Print("warn", message); a.consoleTakes("warn") {
		fmt.Fprint(a.errOut, "Warning: "+render.Indent(message, ""))
	}
}

func (a *app) project() (found *site.Site, err error) {
	if a.malformed != nil {
		return nil, a.malformed
	}
	if a.site != nil {
		return a.site, nil
	}
	// The project says where its own warnings go.
	var warnings []string
	if found, err = site.Find(a.projectDir, a.settings, func(message string) { warnings = append(warnings, message) }); err == nil {
		a.adopt(found)
	}
	for _, message := range warnings {
		a.warn(message)
	}
	return a.site, err
}

func (a *app) adopt(found *site.Site) {
	a.site = found
	a.engine.StateDir, a.engine.ServerIdle, a.engine.UIURL = found.StateDir, a.settings.ServerIdle, a.settings.UIURL
	a.openLogs()
	if !found.Project.Output.Spinner {
		a.width = nil
	}
	if a.clearCache {
		if err := os.Remove(found.PluginCache()); err != nil && !errors.Is(err, fs.ErrNotExist) {
			a.warn(fmt.Sprintf("Could not clear the plugins' cache: %v", err))
		}
	}
}

// store serves the commands that need no Temporal.
func (a *app) store(ctx context.Context) (*store.Store, error) {
	if a.client != nil {
		return a.client.Store, nil
	}
	at, err := a.project()
	if err == nil && a.records == nil {
		a.records, err = at.OpenStore(ctx)
	}
	return a.records, err
}

func (a *app) connect(ctx context.Context) (*client.Client, error) {
	at, err := a.project()
	if err != nil || a.client != nil {
		return a.client, err
	}
	var handler slog.Handler = warningHandler{a}
	if a.debug || a.consoleTakes("trace") {
		handler = slog.NewTextHandler(a.errOut, &slog.HandlerOptions{Level: slog.LevelDebug})
		a.engine.Logger = slog.New(handler)
	}
	a.client, err = client.Connect(ctx, at, a.dial, a.engine, slog.New(handler))
	return a.client, err
}

func (a *app) onCluster() (bool, error) {
	if _, err := a.project(); err != nil {
		return false, err
	}
	return engine.IsCluster(a.engine)
}

func (a *app) close() {
	if a.client != nil {
		a.client.Close()
	}
	if a.records != nil {
		_ = a.records.Close() // Nothing was written through it that is not yet committed.
	}
	for _, closeLog := range a.closeLogs {
		_ = closeLog()
	}
}

// warningHandler shows the warnings of the worker inside starter as starter's own.
type warningHandler struct{ app *app }

func (warningHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn
}
func (h warningHandler) WithAttrs([]slog.Attr) slog.Handler { return h }
func (h warningHandler) WithGroup(string) slog.Handler      { return h }

func (h warningHandler) Handle(_ context.Context, record slog.Record) error {
	message := record.Message
	record.Attrs(func(attribute slog.Attr) bool {
		if attribute.Key == "error" {
			message += ": " + attribute.Value.String()
		}
		return true
	})
	h.app.warn(message)
	return nil
}
