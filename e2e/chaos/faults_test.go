//go:build linux

package chaos

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rivet/rivet/internal/temporal/localserver"
)

type kind string

const (
	killStarter    kind = "kill starter"
	killWorker     kind = "kill worker"
	killTemporal   kind = "kill Temporal"
	killPostgres   kind = "kill PostgreSQL"
	freezeWorker   kind = "freeze worker"
	cutSSH         kind = "cut SSH"
	blackholeSSH   kind = "blackhole SSH"
	rebootHost     kind = "reboot host"
	wipeJournal    kind = "wipe journal"
	fillTargetDisk kind = "fill target's disk"
	fillStoreDisk  kind = "fill store's disk"

	// These are not among those that every rig must meet.
	storeOutage      kind = "store down for minutes"
	restoreStore     kind = "restore store"
	cancelRun        kind = "cancel"
	cancelUnserved   kind = "cancel without a worker"
	cancelInTemporal kind = "cancel in Temporal"

	// These are for plans.
	killEvaluator kind = "kill evaluator"
	terminateRoot kind = "terminate root"
	terminatePart kind = "terminate part"
	cancelPart    kind = "cancel part"
	loseMachine   kind = "lose the workers' machine"
	restoreServed kind = "restore store under its workers"
)

func kindsFor(where topology, w *work) []kind {
	kinds := []kind{killStarter, killTemporal, freezeWorker, fillStoreDisk, fillTargetDisk}
	if where == cluster {
		kinds = append(kinds, killWorker, killPostgres)
	}
	if w.onHosts {
		kinds = append(kinds, cutSSH, blackholeSSH, rebootHost, wipeJournal)
	}
	return kinds
}

// lengths bounds how long a fault lasts.
func (k kind) lengths() (least, most time.Duration) {
	switch k {
	case freezeWorker:
		return heartbeatTimeout() + time.Second, heartbeatTimeout() + 6*time.Second
	case blackholeSSH: // Keepalives give up a connection after 18 s, so some survive and some do not.
		return 2 * time.Second, 26 * time.Second
	case storeOutage: // Each try of a local activity has a minute.
		return 70 * time.Second, 3 * time.Minute
	case fillTargetDisk, fillStoreDisk, cutSSH:
		return time.Second, 8 * time.Second
	}
	return 0, 3 * time.Second
}

func (k kind) destroysEvidence() bool { return k == rebootHost || k == wipeJournal }

func (k kind) destroysOutput() bool { return k == fillTargetDisk || k == wipeJournal }

// interruptsTurns reports whether a fault can end an evaluator, or the attempt that it serves.
func (k kind) interruptsTurns() bool {
	return slices.Contains([]kind{killEvaluator, killStarter, killWorker, killTemporal, killPostgres, freezeWorker, storeOutage, loseMachine}, k)
}

// injection is a fault that is ready to happen.
type injection struct {
	// part names what it breaks. Faults on the same part take turns.
	part string
	// host is set if the fault is on a target.
	host string
	// inject returns how to undo the fault, or nil if there was nothing to break.
	inject func() (heal func())
}

func (o *round) prepare(s strike) injection {
	r := o.rig
	h := r.hosts[s.victim%len(r.hosts)]
	onHost := func(part string, inject func() func()) injection {
		return injection{part: h.name() + part, host: h.name(), inject: inject}
	}
	switch s.kind {
	case killStarter:
		return injection{part: "starter", inject: r.starter.kill}
	case killWorker:
		worker := r.workers[s.victim%len(r.workers)]
		return injection{part: worker.name, inject: worker.kill}
	case freezeWorker:
		worker := r.starter
		if r.topology == cluster {
			worker = r.workers[s.victim%len(r.workers)]
		}
		return injection{part: worker.name, inject: worker.freeze}
	case killTemporal:
		if r.topology == cluster {
			return injection{part: "temporal", inject: r.temporal.kill}
		}
		return injection{part: "temporal", inject: r.killLocalServer}
	case killPostgres:
		return injection{part: "store", inject: r.killPostgres}
	case fillStoreDisk:
		return injection{part: "store", inject: r.storeDisk.fill}
	case storeOutage:
		return injection{part: "store", inject: r.stopStore}
	case restoreStore, restoreServed:
		return injection{part: "store", inject: func() func() { return o.restoreStore(s.kind == restoreServed) }}
	case killEvaluator:
		return injection{part: "evaluator", inject: r.killEvaluators}
	case terminateRoot:
		return injection{part: "run", inject: func() func() { return r.tellWorkflow("terminate", o.id) }}
	case terminatePart:
		return injection{part: "run", inject: func() func() { return o.tellPart("terminate") }}
	case cancelPart:
		return injection{part: "run", inject: func() func() { return o.tellPart("cancel") }}
	case loseMachine:
		return injection{part: "machine", inject: o.loseMachine}
	case cancelRun:
		return injection{part: "run", inject: o.cancelRun}
	case cancelUnserved:
		return injection{part: "run", inject: o.cancelUnserved}
	case cancelInTemporal:
		return injection{part: "run", inject: o.cancelInTemporal}
	case fillTargetDisk:
		if !o.work.onHosts || (o.work.onController && s.victim%2 == 0) {
			return injection{part: "journal", host: terraformTarget, inject: r.ownJournal.fill}
		}
		return onHost(" disk", h.journals.fill)
	case wipeJournal:
		return onHost(" journal", h.wipeJournals)
	case cutSSH:
		return onHost(" network", h.cutSSH)
	case blackholeSSH:
		return onHost(" network", h.blackhole)
	case rebootHost:
		return onHost(" network", h.reboot)
	}
	panic("no such fault: " + s.kind)
}

func nothingToHeal() {}

// killLocalServer leaves it to the starter to bring the server back.
func (r *rig) killLocalServer() (heal func()) {
	server, running, err := localserver.Find(r.storeDisk.dir)
	if !assert.NoError(r.t, err) || !running || syscall.Kill(server.PID, syscall.SIGKILL) != nil {
		return nil
	}
	return nothingToHeal
}

// killPostgres kills every process of the server, so that it has to recover from its log.
func (r *rig) killPostgres() (heal func()) {
	pidFile := filepath.Join(r.postgres.Dir, "postmaster.pid")
	postmaster := numbersIn(r.t, pidFile)[0]
	assert.NoError(r.t, syscall.Kill(postmaster, syscall.SIGSTOP)) // It must not fork meanwhile.
	family := append(childrenOf(r.t, postmaster), postmaster)
	for _, pid := range family {
		_ = syscall.Kill(pid, syscall.SIGKILL) // A backend may just have ended.
	}
	return func() {
		awaitDeath(r.t, family)
		// The file would pass for a live server's until init has reaped the dead one.
		assert.NoError(r.t, os.Remove(pidFile))
		r.postgres.Resume()
	}
}
