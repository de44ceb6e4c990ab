package plugin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/terraform"
)

// maxState bounds a Terraform state, which is read whole.
const maxState = 512 << 20

// errNoState is a configuration that was never applied, which warns instead of failing.
var errNoState = errors.New("there is no state")

// stateSource is a state file, or with no file a backend.
type stateSource struct {
	terraform.Config
	// applied, if set, is the backend that the run has applied.
	applied *terraform.Pinned
}

func (s stateSource) String() string { return cmp.Or(s.State, "the state of "+s.Dir) }

// Follow makes references to a configuration read the state that the run has applied there,
// unless they name one. Call it before any is resolved. Nil follows nothing.
func (r *Resolver) Follow(applied *terraform.Pinned) {
	r.turn <- struct{}{}
	defer func() { <-r.turn }()
	r.applied = applied
}

func (r *Resolver) stateSource(args terraformArguments) stateSource {
	source := stateSource{Config: terraform.Config{Dir: r.projectPath(args.Dir), Workspace: args.Workspace, BackendConfig: args.BackendConfig}}
	if args.Backend != "remote" {
		source.State = under(source.Dir, cmp.Or(args.State, "terraform.tfstate"))
	}
	if r.applied == nil || !r.applied.IsIn(source.Dir) {
		return source
	}
	named := args.Workspace != "" || len(args.BackendConfig) > 0 || args.State != "" && args.Backend != "remote"
	if !source.isThatOf(*r.applied) {
		if named {
			r.config.Warn(fmt.Sprintf("A reference to the terraform plugin names a state other than the one that this run applied. Its hosts come from %v.", source))
			return source
		}
		if r.redirected = true; source.State != "" {
			r.config.Warn(fmt.Sprintf("The terraform plugin reads the state that this run applied. Other runs will read %v.", source))
		}
	}
	// Only Terraform can read an encrypted file, and only a file can be named by -state.
	if byFlag := cmp.Or(r.applied.State, r.applied.StateOut) != ""; byFlag || args.Backend != "remote" {
		source.State = r.applied.StateFile()
	}
	source.applied = r.applied
	return source
}

func (s stateSource) isThatOf(applied terraform.Pinned) bool {
	if s.State != "" {
		return applied.WritesTo(s.State)
	}
	pinned, err := s.pin()
	return err == nil && pinned.StateKey == applied.StateKey
}

func (s stateSource) pin() (terraform.Pinned, error) {
	if s.applied != nil {
		return *s.applied, nil
	}
	config, err := s.Resolve(s.Dir)
	if err != nil {
		return terraform.Pinned{}, err
	}
	return config.Pin("")
}

// state reads each state once, so that all groups see the same one.
func (r *Resolver) state(ctx context.Context, source stateSource) ([]resource, error) {
	key := fmt.Sprintf("%q %q %q %q", source.Dir, source.State, source.Workspace, source.BackendConfig)
	if resources, ok := r.states[key]; ok {
		return resources, nil
	}
	text, err := source.read(ctx)
	if err != nil {
		return nil, err
	}
	resources, err := parseState(text)
	if err == nil {
		r.states[key] = resources
	}
	return resources, err
}

func (s stateSource) read(ctx context.Context) ([]byte, error) {
	if _, err := os.Stat(s.Dir); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: the directory %s does not exist. Check `dir`, which is relative to the project", errNoState, s.Dir)
	}
	if s.State == "" {
		return s.pull(ctx)
	}
	info, err := os.Stat(s.State)
	switch {
	case errors.Is(err, fs.ErrNotExist) || err == nil && info.Mode().IsRegular() && info.Size() == 0:
		return nil, fmt.Errorf("%w in %s. Apply the configuration first, or set `backend: remote` if its state is kept elsewhere", errNoState, s.State)
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular() || info.Size() > maxState:
		return nil, fmt.Errorf("it must be a regular file of at most %d MiB", maxState>>20)
	}
	return os.ReadFile(s.State)
}

func (s stateSource) pull(ctx context.Context) ([]byte, error) {
	pinned, err := s.pin()
	if err != nil {
		return nil, err
	}
	state, err := pinned.PullState(ctx, func(ctx context.Context, process job.Job) (job.Outcome, error) {
		process.Env["CHECKPOINT_DISABLE"] = "1"
		return runLocally(ctx, process, maxState)
	})
	switch {
	case err != nil && pinned.NeedsInit() && len(pinned.BackendConfig) == 0:
		return nil, fmt.Errorf("%w\n\nRun init in %s, or give the reference a backend_config", err, s.Dir)
	case err == nil && len(bytes.TrimSpace(state)) == 0:
		return nil, fmt.Errorf("%w in the backend of %s. Apply the configuration first", errNoState, s.Dir)
	}
	return state, err
}
