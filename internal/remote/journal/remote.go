package journal

import (
	"context"
	_ "embed"
	"math/rand/v2"
	"path"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/remote/shell"
	"github.com/rivet/rivet/internal/remote/shellquote"
)

var (
	//go:embed journal.sh
	journalSource string
	//go:embed runner.sh
	runnerSource string
)

// library is both scripts without what only people read, as bash reads stdin a byte at a time.
var library = sync.OnceValue(func() string {
	prose := regexp.MustCompile(`(?m)^ *(#.*)?\n|^ +`)
	return prose.ReplaceAllString(journalSource, "") +
		"rv_library=" + shellquote.Word(prose.ReplaceAllString(runnerSource, "")) + "\neval \"$rv_library\""
})

type state string

const (
	claimed   state = "claimed"   // not started
	withdrawn state = "withdrawn" // stopped before it started
	running   state = "running"
	lingering state = "lingering" // ended, but a process that it left holds its output open
	exited    state = "exited"
	vanished  state = "vanished" // started, but has neither a process nor an exit status
	collected state = "collected"
)

func (s state) hasProcesses() bool { return s == running || s == lingering }

// status is the target's account of an operation.
type status struct {
	state         state
	token, boot   string
	pid, exitCode int
	// helper leads a session that does the job's work, and does not descend from it.
	helper int
	stop   Reason
	// lostOutput says that the spools took no more, or are gone.
	lostOutput bool
	// volatile names the journal's directory, if a reboot may empty it.
	volatile string
	missing  map[string]bool
}

func parseStatus(reply shell.Reply) (status, error) {
	var part shell.Part
	for _, later := range reply {
		if later.Tag == "status" {
			part = later
		}
	}
	fields := strings.Split(part.Args, ",")
	const fieldCount = 6
	if len(fields) < fieldCount {
		return status{}, fault.New(fault.Connect, "The target's shell gave an answer that Rivet cannot read: %q", part.Args).
			WithCode(fault.CodeExec)
	}
	found := status{state: state(fields[0]), token: fields[1], boot: fields[2], stop: Reason(fields[5]), missing: map[string]bool{}}
	found.lostOutput = strings.HasSuffix(part.Args, ",yes")
	found.pid, _ = strconv.Atoi(fields[3])      // Empty until the job starts.
	found.exitCode, _ = strconv.Atoi(fields[4]) // Empty until it ends.
	if found.exitCode > 255 {
		found.exitCode = job.SignalBase + found.exitCode%128 // ksh reports signal n as 256+n.
	}
	for _, part := range reply {
		switch part.Tag {
		case "missing":
			found.missing[part.Args] = true
		case "helper":
			found.helper, _ = strconv.Atoi(part.Args)
		case "unspooled":
			found.lostOutput = true
		case "volatile":
			found.volatile = part.Args
		}
	}
	return found, nil
}

// remote is a shell on the target, with journal.sh loaded.
type remote struct {
	*shell.Shell
	// opening is the call of rv_open, until an exchange has carried it.
	opening string
	// name is set for a shell that may be kept.
	name     string
	heardEnd bool
	// released counts the operations that the shell has finished with.
	released int
}

func (e *execution) connect(ctx context.Context) (*remote, error) {
	if err := ctx.Err(); err != nil {
		return nil, context.Cause(ctx)
	}
	opened, err := shell.Open(ctx, e.runner.Pool, e.Host, e.RunAs)
	if err != nil {
		return nil, err
	}
	opened.Define(library())
	r := &remote{Shell: opened, opening: e.opening()}
	if e.shellKey != "" {
		const enough = 8
		r.name = newToken()[:enough]
		opened.Define("rv_login=$(rv_settings)")
	}
	return r, nil
}

func (e *execution) opening() string {
	tmpdir := e.Host.Options.Tmpdir
	if !path.IsAbs(tmpdir) || strings.Contains(tmpdir, "\n") {
		tmpdir = ""
	}
	return shellquote.Join("rv_open", e.ID, e.Home, tmpdir) + " && "
}

// ask runs a script that reports the status.
func (r *remote) ask(ctx context.Context, script string) (status, error) {
	script, r.opening = r.opening+script, ""
	reply, err := r.Do(ctx, script)
	if err != nil {
		return status{}, err
	}
	return parseStatus(reply)
}

func (r *remote) claim(ctx context.Context, cached []job.File) (status, error) {
	script := "rv_claim " + newToken()
	if len(cached) > 0 {
		script += " && rv_missing"
		for _, file := range cached {
			script += " " + shellquote.Word(file.Path)
		}
	}
	return r.ask(ctx, script)
}

func (r *remote) requestStop(ctx context.Context, reason Reason) (status, error) {
	return r.ask(ctx, "rv_append stop "+string(reason)+"; rv_status")
}

const (
	releasePatience = 15 * time.Second
	// busyShell is the number of operations after which a shell is expected to serve many more.
	busyShell = 4
)

// release has the spool removed, and does not wait for that. The result is already kept, so a failure
// only leaves work for the pruning that some later shell does.
func (r *remote) release(withClaim bool) {
	const pruneOneIn = 16
	script := "rv_collect"
	if withClaim {
		script = "rv_forget"
	} else if r.released >= busyShell {
		script = "rv_retire"
	}
	if r.released == 0 && rand.N(pruneOneIn) == 0 {
		script += "; rv_prune"
	}
	r.released++
	r.Post(script)
}

// hangUp waits for what was released to be removed.
func (r *remote) hangUp(ctx context.Context, patience time.Duration) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	if r.released > busyShell {
		r.Post("rv_sweep")
	}
	r.Settle(ctx)
	r.Close()
}
