//go:build linux

package chaos

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rivet/rivet/e2e/harness"
)

// inTemporal runs Temporal's own command, which does what the Web UI's buttons do.
func (r *rig) inTemporal(arguments ...string) harness.Outcome {
	const script = `[ -n "$TEMPORAL_ADDRESS" ] || eval "$(starter server env)"; exec temporal workflow "$@"`
	return harness.Launch(r.t, r.project.Command("sh", append([]string{"-c", script, "sh"}, arguments...)...)).Wait()
}

func (r *rig) tellWorkflow(verb, id string) (heal func()) {
	if r.inTemporal(verb, "--workflow-id", id).Exit != 0 {
		return nil
	}
	return nothingToHeal
}

// tellPart acts on the part that is held, and then lets the others go on.
func (o *round) tellPart(verb string) (heal func()) {
	db := o.rig.openStore()
	defer db.Close()
	held := o.query(db, `SELECT run FROM slots WHERE root = $1`, o.id)
	if len(held) == 0 || o.rig.tellWorkflow(verb, held[0]) == nil {
		return nil
	}
	o.briefly(func() bool {
		return len(o.query(db, `SELECT id FROM runs WHERE id = $1 AND finished_at > 0`, held[0])) > 0
	})
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.stopped = o.query(db, `SELECT name FROM targets WHERE run = $1`, held[0])
	return nothingToHeal
}

// evaluators finds those that this rig's programs have started, by the home that is the rig's alone.
func (r *rig) evaluators() (pids []int) {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		pid, _ := strconv.Atoi(filepath.Base(process))
		if group, err := syscall.Getpgid(pid); err != nil || group != pid {
			continue
		}
		env, _ := os.ReadFile(process + "/environ") // It may have ended.
		if env = append([]byte{0}, env...); bytes.Contains(env, []byte("\x00RIVET_SCRATCH=")) && bytes.Contains(env, []byte("\x00HOME="+r.home+"\x00")) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (r *rig) killEvaluators() (heal func()) {
	for _, pid := range r.evaluators() {
		if syscall.Kill(pid, syscall.SIGKILL) == nil {
			heal = nothingToHeal
		}
	}
	return heal
}

// checkEvaluators waits for longer than a worker keeps what it has loaded for a run.
func (r *rig) checkEvaluators() {
	ctx, stop := context.WithTimeout(r.t.Context(), 2*time.Minute)
	defer stop()
	assert.True(r.t, until(ctx, func() bool { return len(r.evaluators()) == 0 }), "evaluators are still running")
}

// checkWorkflows waits a little, as Temporal's list lags.
func (o *round) checkWorkflows() {
	var open string
	o.briefly(func() bool {
		listed := o.rig.inTemporal("list", "--query", fmt.Sprintf(`ExecutionStatus = "Running" AND WorkflowId STARTS_WITH %q`, o.id))
		open = strings.TrimSpace(listed.Stdout)
		if listed.Exit != 0 {
			open = "the list failed: " + listed.Stderr
		}
		return open == ""
	})
	if open != "" {
		o.violate(nothingIsLeft, "%s", open)
	}
}

// loseMachine ends every worker for good. Another serves from a copy of the project, which makes
// it another machine to Rivet.
func (o *round) loseMachine() (heal func()) {
	r, elsewhere := o.rig, o.rig.t.TempDir()
	output, err := exec.Command("sh", "-c", `cp -a "$0"/* "$1"`, r.project.Dir, elsewhere).CombinedOutput()
	assert.NoError(r.t, err, "%s", output)
	for _, worker := range r.workers {
		worker.down.Lock()
		if process := worker.current(); process != nil {
			process.Kill()
		}
	}
	command := r.project.Command("worker")
	command.Dir = elsewhere
	other := harness.Launch(r.t, command)
	o.undo = append(o.undo, func() {
		other.Kill()
		for _, worker := range r.workers {
			worker.down.Unlock()
		}
	})
	return nothingToHeal
}
