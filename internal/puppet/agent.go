package puppet

import (
	"encoding/json"
	"fmt"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
)

// Node is a target together with the place where Puppet runs for it.
type Node struct {
	Target *target.Target
	// Host is a device's proxy, and otherwise Target.
	Host *target.Target
}

// request is what ruby/agent.rb reads from stdin.
type request struct {
	Action  string       `json:"action"`
	Name    string       `json:"name"`
	Bundle  cachedBundle `json:"bundle,omitzero"`
	WorkDir string       `json:"work_dir"`
	// Device is null for a host.
	Device data.Map `json:"device"`
	// ResourceAPI names the bundle to use if a device's proxy has none of its own.
	ResourceAPI cachedBundle `json:"resource_api,omitzero"`

	Queries []string `json:"queries,omitempty"`

	Catalog  json.RawMessage `json:"catalog,omitempty"`
	Noop     bool            `json:"noop"`
	Settings data.Map        `json:"settings"`
	Lock     string          `json:"lock"`
	RunID    string          `json:"run_id"`

	IgnoreNoopParameters bool `json:"ignore_noop_parameters,omitempty"`
}

func agentJob(host *target.Target, stdin []byte) job.Job {
	agent := agentProgram()
	return job.Job{Argv: launch(agent, host.Options.Interpreters[".rb"]), Stdin: stdin, Cached: []job.File{agent}}
}

// job completes a request that needs modules and Puppet's directories.
func (n Node) job(ask request, plugins Bundle) (job.Job, error) {
	ask.Name = n.Target.Name
	ask.Bundle = plugins.cached()
	// Not the script-dir: a fixed name would let one run remove another's directory.
	ask.WorkDir = job.NewWorkDir(target.Options{Tmpdir: n.Host.Options.Tmpdir})
	bundles := plugins.files()
	if n.Target.IsDevice() {
		ask.Device = data.DeepMerge(nil, n.Target.Remote)
		// Without a spare, a proxy that needs one says so.
		if spare, err := spareResourceAPI(); err == nil && len(spare) > 0 {
			ask.ResourceAPI = spare.cached()
			bundles = append(bundles, spare.files()...)
		}
	}
	stdin, err := data.Encode(ask)
	if err != nil {
		return job.Job{}, fmt.Errorf("encoding the %s request for %s: %w", ask.Action, ask.Name, err)
	}
	work := agentJob(n.Host, stdin)
	work.WorkDir = ask.WorkDir
	work.Cached = append(work.Cached, bundles...)
	return work, nil
}

// ProbeJob asks a host which Puppet it has.
func ProbeJob(host *target.Target) job.Job {
	return agentJob(host, []byte(`{"action":"probe"}`))
}

// ParseProbe reads the outcome of a ProbeJob.
func ParseProbe(outcome job.Outcome) (puppetVersion string, failure *fault.Error) {
	found, failure := readOutcome(outcome, failureKinds{noPuppet: fault.Task, noAnswer: fault.Task})
	return found.Version, failure
}
