package journal

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"
)

// stopGrace is how long a job has to end after each of SIGTERM and SIGKILL.
const stopGrace = 5 * time.Second

// stop ends the job, and reports whether its processes are known to be gone.
func (e *execution) stop(ctx context.Context, remote *remote, reason Reason) (bool, error) {
	if e.Graceful {
		_, err := remote.Do(ctx, "rv_interrupt "+string(reason))
		return true, err
	}
	now, err := remote.requestStop(ctx, reason)
	if err != nil || !now.state.hasProcesses() {
		return true, err
	}
	family := sessions{now.pid: true}
	if now.helper > 1 {
		family[now.helper] = true
	}
	for _, signal := range []string{"TERM", "KILL"} {
		if gone, err := remote.signal(ctx, family, signal); err != nil {
			return false, err
		} else if gone {
			// SIGKILL takes the runner too, before it can record an exit status.
			_, err := remote.Do(ctx, "rv_append killed")
			return true, err
		}
	}
	return false, nil
}

// signal sends one signal to the sessions and those they have spawned, and waits for them to end.
func (r *remote) signal(ctx context.Context, family sessions, signal string) (gone bool, err error) {
	signalled := map[int]bool{}
	for deadline := time.Now().Add(stopGrace); ; time.Sleep(firstPoll) {
		reply, err := r.Do(ctx, "rv_processes")
		if err != nil {
			return false, err
		}
		table, _ := reply.Find("processes")
		groups := family.update(parseProcesses(string(table.Body)))
		if len(groups) == 0 || time.Now().After(deadline) {
			return len(groups) == 0, nil
		}
		for group := range groups {
			if !signalled[group] {
				signalled[group] = true
				r.Define(fmt.Sprintf("kill -s %s -- -%d", signal, group))
			}
		}
		if _, err := r.Do(ctx, ":"); err != nil {
			return false, err
		}
	}
}

type process struct{ pid, parent, group, session int }

func parseProcesses(table string) []process {
	var processes []process
	for line := range strings.Lines(table) {
		var p process
		fields, _ := fmt.Sscan(line, &p.pid, &p.parent, &p.group, &p.session) // The count tells.
		if p.session <= 1 {
			p.session = p.group
		}
		// Signalling group 1 would reach every process.
		if fields >= 3 && p.group > 1 {
			processes = append(processes, p)
		}
	}
	return processes
}

// sessions hold a job's processes, even those that have a group of their own and have lost their parent.
type sessions map[int]bool

// update drops sessions that have ended, adds those that their members started, as Puppet's exec,
// script and sudo do, and returns the process groups in them.
func (s sessions) update(processes []process) (groups map[int]bool) {
	sessionOf, live := map[int]int{}, map[int]bool{}
	for _, p := range processes {
		sessionOf[p.pid], live[p.session] = p.session, true
	}
	maps.DeleteFunc(s, func(session int, _ bool) bool { return !live[session] })
	groups = map[int]bool{}
	for grew := true; grew; {
		grew = false
		for _, p := range processes {
			if (s[p.session] || s[sessionOf[p.parent]]) && !groups[p.group] {
				s[p.session], groups[p.group], grew = true, true, true
			}
		}
	}
	return groups
}
