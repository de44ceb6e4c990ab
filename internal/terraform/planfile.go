package terraform

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/rivet/rivet/internal/fault"
)

// PlanFiles is the directory under which saved Terraform plans lie while a step uses them. They
// hold variables and state in clear. Each step has a directory of its own: once that is removed,
// a Terraform that is still at work has nowhere to write.
type PlanFiles string

// PlanFilesIn returns their place in Rivet's state directory.
func PlanFilesIn(stateDir string) PlanFiles {
	return PlanFiles(filepath.Join(stateDir, "terraform-plans"))
}

const ownerName = "run"

// Dir is the directory of one operation.
func (f PlanFiles) Dir(operation string) string { return filepath.Join(string(f), operation) }

// Make makes an operation's directory, and notes whose it is.
func (f PlanFiles) Make(operation, run string) error {
	err := os.MkdirAll(f.Dir(operation), 0o700)
	if err == nil {
		err = writeIfAbsent(filepath.Join(f.Dir(operation), ownerName), []byte(run))
	}
	if err != nil {
		return fault.New(fault.File, "Could not make a directory for the Terraform plan: %v.", err)
	}
	return nil
}

// Remove removes an operation's directory.
func (f PlanFiles) Remove(operation string) error {
	return errors.Join(os.RemoveAll(f.Dir(operation)), os.RemoveAll(f.loose(operation)))
}

// Output returns the private file to which an operation saves, once Make has made its directory.
func (f PlanFiles) Output(operation string) string {
	if _, err := os.Stat(f.loose(operation)); err == nil {
		return f.loose(operation)
	}
	file := filepath.Join(f.Dir(operation), "plan")
	_ = writeIfAbsent(file, nil) // Terraform keeps this mode. The directory is private in any case.
	return file
}

// loose is where release 46f195f has an operation save its Terraform plan.
func (f PlanFiles) loose(operation string) string {
	return filepath.Join(filepath.Dir(string(f)), operation+".tfplan")
}

// Sweep removes what runs left that ended in mid-step, as when terminated. Loose files do not say
// whose they are, so isOpen is asked of the run "" for them, meaning any that is planning.
func (f PlanFiles) Sweep(isOpen func(run string) bool) (err error) {
	entries, _ := os.ReadDir(string(f))
	for _, entry := range entries {
		if run := contentOf(filepath.Join(f.Dir(entry.Name()), ownerName)); len(run) > 0 && !isOpen(string(run)) {
			err = errors.Join(err, f.Remove(entry.Name()))
		}
	}
	entries, _ = os.ReadDir(filepath.Dir(string(f)))
	for _, entry := range entries {
		if operation, isLoose := strings.CutSuffix(entry.Name(), ".tfplan"); isLoose && strings.HasPrefix(operation, "plan-") && !isOpen("") {
			err = errors.Join(err, f.Remove(operation))
		}
	}
	return err
}
