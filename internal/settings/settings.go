// Package settings is what starters and workers take from the environment. Each program reads it
// once, and passes it on. Temporal's SDK reads the TEMPORAL_* variables itself.
package settings

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/wire"
)

// Settings has a field for each variable. docs/settings.md says what they mean.
type Settings struct {
	Project   string
	Inventory string

	StoreURL string
	StoreKey string
	StateDir string
	// StateHome is where the user's own state goes, if the project cannot hold it.
	StateHome string

	// Retention is nil, and ScheduledRuns zero, if they are left to rivet.yaml.
	Retention     *time.Duration
	ScheduledRuns int
	ScheduleFloor time.Duration
	ReconnectFor  time.Duration
	// Heartbeat is how soon a dead worker's steps go to another.
	Heartbeat time.Duration
	Ruby      string

	UIURL string
	// PagesURL is where browsers reach the workers' run pages, and PagesToken admits them.
	PagesURL, PagesToken string
	ServerIdle           time.Duration
	Listen               string
	LogLevel             string
}

// variable is a name in the environment, the text that stands in when it is unset or empty, and
// the way to its field.
type variable struct {
	name, byDefault string
	set             func(text string) error
}

func (s *Settings) variables() []variable {
	return []variable{
		{"BOLT_PROJECT", "", text(&s.Project)},
		{"BOLT_INVENTORY", "", text(&s.Inventory)},
		{"RIVET_STORE_URL", "", text(&s.StoreURL)},
		{"RIVET_STORE_KEY", "", text(&s.StoreKey)},
		{"RIVET_STATE_DIR", "", text(&s.StateDir)},
		{"XDG_STATE_HOME", "", text(&s.StateHome)},
		{"RIVET_RETENTION", "", optionalDuration(&s.Retention)},
		{"RIVET_KEEP_SCHEDULED_RUNS", "", optionalCount(&s.ScheduledRuns)},
		{"RIVET_SCHEDULE_FLOOR", "15s", duration(&s.ScheduleFloor, time.Nanosecond)},
		{"RIVET_RECONNECT_TIMEOUT", "3m", duration(&s.ReconnectFor, 0)},
		{"RIVET_HEARTBEAT_TIMEOUT", "10s", duration(&s.Heartbeat, time.Nanosecond)},
		{"RIVET_RUBY", "", text(&s.Ruby)},
		{"RIVET_UI_URL", "", text(&s.UIURL)},
		{"RIVET_PAGES_URL", "", origin(&s.PagesURL)},
		{"RIVET_PAGES_TOKEN", "", text(&s.PagesToken)},
		{"RIVET_SERVER_IDLE", "10m", duration(&s.ServerIdle, time.Nanosecond)},
		{"RIVET_LISTEN", "", text(&s.Listen)},
		{"RIVET_LOG_LEVEL", "info", text(&s.LogLevel)},
	}
}

// Read takes the settings from getenv. Its error names the first variable that is malformed,
// which is left at its default, so that help and diagnosis still work.
func Read(getenv func(name string) string) (read Settings, problem error) {
	for _, v := range read.variables() {
		if err := v.set(cmp.Or(getenv(v.name), v.byDefault)); err != nil {
			problem = cmp.Or(problem, error(fault.New(fault.Usage, "%s: %v.", v.name, err)))
			_ = v.set(v.byDefault)
		}
	}
	return read, problem
}

// Defaults are the settings of an empty environment.
func Defaults() Settings {
	defaults, _ := Read(func(string) string { return "" })
	return defaults
}

// CompilerRuby is the command for the Ruby that compiles catalogs. Nil means to look for one.
func (s Settings) CompilerRuby() []string {
	if s.Ruby == "" {
		return nil
	}
	return []string{s.Ruby}
}

// RunPage is the address of a run's page on a cluster, or "" if that is not known.
func (s Settings) RunPage(run string) string {
	if s.PagesURL == "" {
		return ""
	}
	return s.PagesURL + "/runs/" + url.PathEscape(run)
}

func origin(field *string) func(string) error {
	return func(value string) error {
		*field = strings.TrimRight(value, "/")
		parsed, err := url.Parse(*field)
		if value != "" && (err != nil || parsed.Host == "" || !slices.Contains([]string{"http://" + parsed.Host, "https://" + parsed.Host}, *field)) {
			return errors.New("it must be http://HOST:PORT or https://HOST:PORT, with no path")
		}
		return nil
	}
}

func text(field *string) func(string) error {
	return func(value string) error {
		*field = value
		return nil
	}
}

func duration(field *time.Duration, least time.Duration) func(string) error {
	return func(value string) (err error) {
		if *field, err = wire.ParseDuration(value); err == nil && *field < least {
			return errors.New("it must be a time above zero, such as 30s, 10m or 8h")
		}
		return err
	}
}

func optionalDuration(field **time.Duration) func(string) error {
	return func(value string) error {
		if *field = nil; value == "" {
			return nil
		}
		*field = new(time.Duration)
		return duration(*field, 0)(value)
	}
}

func optionalCount(field *int) func(string) error {
	return func(value string) (err error) {
		if *field, err = strconv.Atoi(value); value != "" && (err != nil || *field < 1) {
			return errors.New("it must be a whole number, 1 or more")
		}
		return nil
	}
}
