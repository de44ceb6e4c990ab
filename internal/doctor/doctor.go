// Package doctor checks what Rivet needs, and says how to mend what is missing.
package doctor

import (
	"context"
	"fmt"
	"strings"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/puppet"
	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/terraform"
)

// Severity says whether a finding stands in the way.
type Severity string

// A Warning holds up only some commands.
const (
	OK      Severity = "ok"
	Warning Severity = "warning"
	Failure Severity = "failure"
)

// Finding is the result of one check.
type Finding struct {
	Check    string   `json:"check"`
	Target   string   `json:"target,omitempty"`
	Severity Severity `json:"status"`
	Message  string   `json:"message"`
	Remedy   string   `json:"remedy,omitempty"`
}

// Fine is a check that passed.
func Fine(check, format string, args ...any) Finding {
	return Finding{Check: check, Severity: OK, Message: fmt.Sprintf(format, args...)}
}

// Faulty is a check that did not.
func Faulty(check string, severity Severity, err error, remedy string) Finding {
	return Finding{Check: check, Severity: severity, Message: fault.From(err).Msg, Remedy: remedy}
}

// Puppet checks that this machine can compile catalogs.
func Puppet(ctx context.Context, ruby []string) Finding {
	version, err := puppet.CheckCompiler(ctx, ruby)
	if err != nil {
		return Faulty("puppet", Warning, err,
			"`apply` needs Puppet where its worker runs. Install puppet-agent or openvox-agent, or name its Ruby in RIVET_RUBY.")
	}
	return Fine("puppet", "Puppet %s compiles catalogs here.", version)
}

// Terraform checks that this machine has Terraform or OpenTofu.
func Terraform(ctx context.Context) Finding {
	const remedy = "`terraform` and `provision` need it where their worker runs. Install Terraform or OpenTofu on PATH, or use --binary."
	path, err := terraform.Find("")
	if err != nil {
		return Finding{Check: "terraform", Severity: Warning, Message: "Neither terraform nor tofu is on PATH.", Remedy: remedy}
	}
	const maxAnswer = 1 << 20
	outcome, err := job.RunHere(ctx, job.Job{Argv: []string{path, "version"}, Env: map[string]string{"CHECKPOINT_DISABLE": "1"}}, maxAnswer)
	if err == nil && outcome.ExitCode != 0 {
		err = fmt.Errorf("`%s version` ended with exit code %d: %s", path, outcome.ExitCode, outcome.Stderr)
	}
	if err != nil {
		return Faulty("terraform", Warning, err, remedy)
	}
	version, _, _ := strings.Cut(string(outcome.Stdout), "\n")
	return Fine("terraform", "%s, at %s.", version, path)
}
