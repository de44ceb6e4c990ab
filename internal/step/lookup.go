package step

import (
	"context"
	"encoding/json"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/puppet"
	"github.com/rivet/rivet/internal/scope"
)

// checkLookup starts the compiler, so that no agent is installed for a lookup that cannot be made.
func checkLookup(part *scope.Part) error {
	if part.Spec.Object == "" {
		return fault.New(fault.Usage, `There is nothing to look up. Give "key".`)
	}
	_, err := part.Root.Compiler()
	return err
}

// lookUp asks Hiera with one target's facts, on the worker.
func lookUp(ctx context.Context, v *visit) error {
	v.object = v.part.Spec.Object
	gathered, err := v.gatheredFacts(ctx)
	if err != nil {
		return err
	}
	var found puppet.Found
	err = v.withCompiler(ctx, func(ctx context.Context, compiler *scope.Compiler) (err error) {
		found, err = compiler.LookUp(ctx, puppet.Lookup{Key: v.object, Vars: v.part.Spec.Vars}, v.entry.Target, gathered)
		return err
	})
	if err != nil {
		return err
	}
	v.emitCompilerLogs(found.Logs)
	value := json.RawMessage(v.part.Root.Unpin(string(found.Value)))
	return v.keep(ctx, v.result(data.Map{"value": value}, nil))
}
