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
	if err != nil || now.state != running {
		return true, err
	}
	groups := processGroups{now.pid: true}
	for _, signal := range []string{"TERM", "KILL"} {
		if gone, err := remote.signal(ctx, groups, signal); err != nil {
			return false, err
		} else if gone {
			// SIGKILL takes the runner too, before it can record an exit status.
			_, err := remote.Do(ctx, "rv_append killed")
			return true, err
		}
	}
	return false, nil
}

// signal sends one signal to the groups and those they have spawned, and waits for them to end.
func (r *remote) signal(ctx context.Context, groups processGroups, signal string) (gone bool, err error) {
	signalled := processGroups{}
	for deadline := time.Now().Add(stopGrace); ; time.Sleep(firstPoll) {
		reply, err := r.Do(ctx, "rv_processes")
		if err != nil {
			return false, err
		}
		table, _ := reply.Find("processes")
		groups.update(parseProcesses(string(table.Body)))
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

type process struct{ pid, parent, group int }

func parseProcesses(table string) []process {
	var processes []process
	for line := range strings.Lines(table) {
		var p process
		// Signalling group 1 would reach every process.
		if _, err := fmt.Sscan(line, &p.pid, &p.parent, &p.group); err == nil && p.group > 1 {
			processes = append(processes, p)
		}
	}
	return processes
}

type processGroups map[int]bool

// update drops groups that have ended, and adds those that their members started: Puppet's exec,
// timeout and sudo all put their children in groups of their own.
func (g processGroups) update(processes []process) {
	groupOf, live := map[int]int{}, map[int]bool{}
	for _, p := range processes {
		groupOf[p.pid], live[p.group] = p.group, true
	}
	maps.DeleteFunc(g, func(group int, _ bool) bool { return !live[group] })
	for grew := true; grew; {
		grew = false
		for _, p := range processes {
			if g[groupOf[p.parent]] && !g[p.group] {
				g[p.group], grew = true, true
			}
		}
	}
}
