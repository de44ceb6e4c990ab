package plugin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/rivet/rivet/internal/bolt/puppettype"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/remote/job"
)

// maxState bounds a Terraform state, which is read whole.
const maxState = 512 << 20

// errNoState is a configuration that was never applied, which warns instead of failing.
var errNoState = errors.New("there is no state")

// stateSource is a state file, or with no file the backend that dir is configured for.
type stateSource struct{ dir, file string }

func (s stateSource) String() string {
	if s.file == "" {
		return "the state of " + s.dir
	}
	return s.file
}

type terraformArguments struct {
	Dir           string   `json:"dir"`
	State         string   `json:"state"`
	Backend       string   `json:"backend"`
	ResourceType  string   `json:"resource_type"`
	TargetMapping data.Map `json:"target_mapping"`
}

func (a *terraformArguments) read(asked request) error {
	a.State = "terraform.tfstate"
	switch err := asked.decode(a); {
	case err != nil:
		return err
	case a.Dir == "":
		return asked.lacks("dir")
	case a.ResourceType == "":
		return asked.lacks("resource_type")
	case a.TargetMapping == nil:
		return asked.lacks("target_mapping")
	case a.TargetMapping["name"] == nil && a.TargetMapping["uri"] == nil:
		return asked.failed("target_mapping needs a name or a uri")
	}
	return nil
}

func (r *Resolver) terraform(ctx context.Context, asked request) (any, error) {
	var args terraformArguments
	if err := args.read(asked); err != nil {
		return nil, err
	}
	wanted, err := puppettype.CompileRegexp(args.ResourceType)
	if err != nil {
		return nil, asked.failed("resource_type is not a valid regular expression: %v", err)
	}
	source := stateSource{dir: r.projectPath(args.Dir)}
	if args.Backend != "remote" {
		source.file = under(source.dir, args.State)
	}
	resources, err := r.state(ctx, source)
	if errors.Is(err, errNoState) {
		r.config.Warn(fmt.Sprintf("The terraform plugin found no targets, because %v.", err))
		return []any{}, nil
	}
	if err != nil {
		return nil, asked.failed("could not read %v: %v", source, err)
	}
	targets, err := mapResources(resources, wanted, args.TargetMapping)
	if err != nil {
		return nil, asked.failed("in %v, %v", source, err)
	}
	if len(targets) == 0 {
		r.config.Warn(fmt.Sprintf("The terraform plugin found no targets: %q matches none of the %d resources in %v.",
			args.ResourceType, len(resources), source))
	}
	return targets, nil
}

// state reads each state once, so that all groups see the same one.
func (r *Resolver) state(ctx context.Context, source stateSource) ([]resource, error) {
	if resources, ok := r.states[source]; ok {
		return resources, nil
	}
	text, err := source.read(ctx)
	if err != nil {
		return nil, err
	}
	resources, err := parseState(text)
	if err == nil {
		r.states[source] = resources
	}
	return resources, err
}

func (s stateSource) read(ctx context.Context) ([]byte, error) {
	if _, err := os.Stat(s.dir); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: the directory %s does not exist. Check `dir`, which is relative to the project", errNoState, s.dir)
	}
	if s.file == "" {
		return s.pull(ctx)
	}
	info, err := os.Stat(s.file)
	switch {
	case errors.Is(err, fs.ErrNotExist) || err == nil && info.Mode().IsRegular() && info.Size() == 0:
		return nil, fmt.Errorf("%w in %s. Apply the configuration first, or set `backend: remote` if its state is kept elsewhere", errNoState, s.file)
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular() || info.Size() > maxState:
		return nil, fmt.Errorf("it must be a regular file of at most %d MiB", maxState>>20)
	}
	return os.ReadFile(s.file)
}

func (s stateSource) pull(ctx context.Context) ([]byte, error) {
	program, err := exec.LookPath("terraform")
	if err != nil {
		if program, err = exec.LookPath("tofu"); err != nil {
			return nil, errors.New("`backend: remote` needs terraform or tofu on PATH")
		}
	}
	outcome, err := runLocally(ctx, job.Job{
		Argv: []string{program, "state", "pull", "-no-color"},
		Env:  map[string]string{"CHECKPOINT_DISABLE": "1"},
		Dir:  s.dir,
	}, maxState)
	switch {
	case err != nil:
		return nil, err
	case outcome.ExitCode != 0:
		return nil, fmt.Errorf("`%s state pull` exited with %d:\n%s", program, outcome.ExitCode, strings.TrimSpace(string(outcome.Stderr)))
	case len(bytes.TrimSpace(outcome.Stdout)) == 0:
		return nil, fmt.Errorf("%w in the backend of %s. Apply the configuration first", errNoState, s.dir)
	}
	return outcome.Stdout, nil
}

func mapResources(resources []resource, wanted *puppettype.Regexp, mapping data.Map) ([]any, error) {
	targets := []any{}
	for _, candidate := range resources {
		matched, err := wanted.Match(candidate.key)
		if err != nil {
			return nil, err
		}
		if !matched {
			continue
		}
		mapped, err := candidate.fill(mapping)
		if err != nil {
			return nil, err
		}
		targets = append(targets, mapped)
	}
	return targets, nil
}

// fill copies a mapping, replacing each string with the attribute that it names.
func (r resource) fill(mapping any) (filled any, err error) {
	switch mapping := mapping.(type) {
	case string:
		return r.attribute(mapping)
	case []any:
		items := make([]any, len(mapping))
		for i, item := range mapping {
			if items[i], err = r.fill(item); err != nil {
				return nil, err
			}
		}
		return items, nil
	case data.Map:
		fields := make(data.Map, len(mapping))
		for _, key := range slices.Sorted(maps.Keys(mapping)) {
			if fields[key], err = r.fill(mapping[key]); err != nil {
				return nil, err
			}
		}
		return fields, nil
	}
	return nil, errors.New("target_mapping holds a value that is not an attribute's name. Put constants in the group's data")
}

func (r resource) attribute(path string) (any, error) {
	var value any = r.attributes
	for step := range strings.SplitSeq(path, ".") {
		if value = child(value, step); value == nil {
			return nil, fmt.Errorf("the resource %s has no value for %q. Each string in target_mapping names an attribute; "+
				"put constants in the group's data", r.key, path)
		}
	}
	return value, nil
}

func child(parent any, step string) any {
	switch parent := parent.(type) {
	case data.Map:
		return parent[step]
	case []any:
		if i, err := strconv.Atoi(step); err == nil && i >= -len(parent) && i < len(parent) {
			return parent[(i+len(parent))%len(parent)]
		}
	}
	return nil
}
