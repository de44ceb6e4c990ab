package cli

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/testing/rig"
)

// desk runs commands in this process, so that they can share a Temporal and its open runs.
type desk struct {
	*rig.Rig
	t        *testing.T
	temporal *rig.Temporal
	// backgrounded receives the runs whose worker was sent to the background.
	backgrounded chan string
}

func newDesk(t *testing.T) desk {
	t.Parallel()
	d := desk{Rig: rig.New(t, nil), t: t, temporal: rig.NewTemporal(), backgrounded: make(chan string, 1)}
	require.NoError(t, d.Store.Close()) // A test may restore it.
	return d
}

// on is the same project, pointed at another Temporal.
func (d desk) on(is record.Temporal) desk {
	d.temporal = rig.NewTemporal()
	d.temporal.Is = is
	return d
}

type screen struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (s *screen) Write(text []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.text.Write(text)
}

func (s *screen) String() string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.text.String()
}

type invocation struct {
	out, errOut screen
	status      int
	ended       chan struct{}
	desk        desk
}

func (d desk) start(adjust func(*console), arguments ...string) *invocation {
	i := &invocation{desk: d, ended: make(chan struct{})}
	terminal := &console{in: strings.NewReader(""), out: &i.out, errOut: &i.errOut}
	if adjust != nil {
		adjust(terminal)
	}
	reach := clients{dial: d.temporal.Dial, background: func(_ *site.Site, run record.Run) error {
		d.backgrounded <- run.ID
		return nil
	}}
	go func() {
		defer close(i.ended)
		i.status = execute(context.Background(), append([]string{"--project", d.Dir, "--format", "json"}, arguments...), terminal, reach)
	}()
	return i
}

func (d desk) starter(arguments ...string) *invocation { return d.start(nil, arguments...).wait() }

func (i *invocation) wait() *invocation {
	i.desk.Eventually("the command ends", func() bool {
		select {
		case <-i.ended:
			return true
		default:
			return false
		}
	})
	return i
}

type printedRun struct {
	Status string
	Items  []struct {
		Target, Status string
		Value          struct {
			Error fault.Error `json:"_error"`
		}
	}
	Error fault.Error `json:"_error"`
}

func (i *invocation) run() (run printedRun) {
	i.desk.t.Helper()
	require.NoError(i.desk.t, json.Unmarshal([]byte(i.wait().out.String()), &run), "stdout: %s\nstderr: %s", &i.out, &i.errOut)
	return run
}

// outcomes reads as "a:success b:unknown".
func (r printedRun) outcomes() string {
	var words []string
	for _, item := range r.Items {
		if item.Value.Error.Kind == fault.OutcomeUnknown {
			item.Status = "unknown"
		}
		words = append(words, item.Target+":"+item.Status)
	}
	return strings.Join(words, " ")
}

// roll starts the run "roll", one target at a time, and returns once the second is held.
func (d desk) roll() *invocation {
	d.Write("hold", "")
	change := fmt.Sprintf(`cd '%s'; echo x >>changes; echo begun; [ $(wc -l <changes) -ne 2 ] || while [ -e hold ]; do sleep 0.05; done`, d.Dir)
	rolling := d.start(nil, "command", "run", change, "-t", "all", "-c", "1", "--run-id", "roll")
	d.Eventually("the second target is held", func() bool { return d.changes() == 2 })
	return rolling
}

func (d desk) release()     { require.NoError(d.t, os.Remove(d.Path("hold"))) }
func (d desk) changes() int { return strings.Count(d.Read("changes"), "x") }

// tamper runs SQL on the store, behind Rivet's back.
func (d desk) tamper(statement string, arguments ...any) {
	database, err := sql.Open("sqlite", d.Store.Location+"?_pragma=busy_timeout(30000)")
	require.NoError(d.t, err)
	defer database.Close()
	_, err = database.Exec(statement, arguments...)
	require.NoError(d.t, err)
}

// backUp copies the store, and returns the function that restores the copy.
func (d desk) backUp() (restore func()) {
	d.tamper(`VACUUM INTO $1`, d.Path("backup.db"))
	return func() {
		require.NoError(d.t, os.RemoveAll(d.Store.Location+"-wal"))
		require.NoError(d.t, os.Rename(d.Path("backup.db"), d.Store.Location))
	}
}

// closedPipe is a stream whose reader has gone.
func closedPipe(t *testing.T) io.Writer {
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	require.NoError(t, reader.Close())
	t.Cleanup(func() { _ = writer.Close() })
	return writer
}
