package step

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/puppet"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/textfile"
	"github.com/rivet/rivet/internal/wire"
)

// readManifest also has the compiler parse it.
func readManifest(part *scope.Part) (puppet.Manifest, error) {
	manifest := puppet.Manifest{Name: part.Spec.Object, Code: part.Spec.Code}
	if manifest.Code == "" && manifest.Name == "" {
		return manifest, fault.New(fault.Usage, `There is nothing to apply. Give "manifest" or "code".`)
	}
	content, err := part.Root.Content()
	if err != nil {
		return manifest, err
	}
	if manifest.Code == "" {
		code, err := textfile.Read(part.Root.Pinned(content.Project.Path(manifest.Name)))
		if manifest.Code = string(code); err != nil {
			return manifest, err
		}
	}
	compiler, err := part.Root.Compiler()
	if err != nil {
		return manifest, err
	}
	ctx, stop := part.UntilCancelled(context.Background())
	defer stop()
	_, err = compiler.Check(ctx, manifest)
	return manifest, err
}

func (v *visit) catalogName() string { return fmt.Sprintf("catalog/%d", v.entry.Position) }

// compileCatalog compiles the manifest with one target's facts, on the worker.
func compileCatalog(ctx context.Context, v *visit) error {
	v.action = "apply"
	gathered, err := v.gatheredFacts(ctx)
	if err != nil {
		return err
	}
	catalog, err := v.compile(ctx, gathered)
	if err != nil {
		return err
	}
	v.emitCompilerLogs(catalog.Logs)
	catalog.JSON = []byte(v.part.Root.Unpin(string(catalog.JSON)))
	if err := v.store.PutBlob(ctx, store.Scratch(v.part.Run.ID), v.catalogName(), catalog.Stored()); err != nil {
		return err
	}
	return v.keep(ctx, v.result(nil, nil))
}

func (v *visit) emitCompilerLogs(logs []puppet.Log) {
	for _, log := range logs {
		event := record.Event{Kind: record.EventNotice, Step: v.stage.Step, Target: v.entry.Name, Text: log.String()}
		if log.Level == puppet.LevelWarning {
			event.Kind, event.Text = record.EventWarning, log.Message
		}
		event.Text = v.part.Root.Unpin(event.Text)
		v.part.Emit(event)
	}
}

// gatheredFacts are laid over those of the inventory.
func (v *visit) gatheredFacts(ctx context.Context) (json.RawMessage, error) {
	if v.part.Spec.NoPrep {
		return json.RawMessage("{}"), nil
	}
	gathered, err := v.store.StepResult(ctx, v.part.Run.ID, v.entry.Position, wire.StepFacts, 0)
	if errors.Is(err, store.ErrNotFound) {
		err = fault.New(fault.Usage, "The run %s ended before it had gathered the facts of %s. Prepare it again, or leave out prepared_by.",
			v.part.Spec.PreparedBy, v.entry.Name)
	}
	return gathered.Value, err
}

func (v *visit) compile(ctx context.Context, gathered json.RawMessage) (puppet.Catalog, error) {
	manifest, err := v.manifest()
	if v.part.IsCancelled() {
		err = journal.Cancelled
	}
	if err != nil {
		return puppet.Catalog{}, err
	}
	var catalog puppet.Catalog
	err = v.withCompiler(ctx, func(ctx context.Context, compiler *scope.Compiler) (err error) {
		catalog, err = compiler.Compile(ctx, manifest, v.entry.Target, gathered)
		return err
	})
	return catalog, err
}

// withCompiler waits for a turn, and only then starts the step's timeout.
func (v *visit) withCompiler(ctx context.Context, use func(context.Context, *scope.Compiler) error) error {
	compiler, err := v.part.Root.Compiler()
	if err != nil {
		return err
	}
	done, err := compiler.TakeTurn(ctx)
	if err != nil {
		return err
	}
	defer done()
	ctx, stop := v.bounded(ctx, v.part.Spec.Timeout)
	defer stop()
	return fault.CauseOr(ctx, use(ctx, compiler))
}

// applyCatalog applies a target's own catalog, or previews it.
func applyCatalog(ctx context.Context, v *visit) error {
	v.action = "apply"
	preview := v.stage.Step == wire.StepPreview
	if v.part.Spec.RequireApproval && !preview {
		// A store that has lost the preview would otherwise take the target for due.
		if _, err := v.store.LeanResult(ctx, v.part.Run.ID, v.entry.Position, wire.StepPreview, 0); err != nil {
			return err
		}
	}
	content, err := v.part.Root.Content()
	if err != nil {
		return err
	}
	stored, err := v.store.Blob(ctx, store.Scratch(v.part.Run.ID), v.catalogName())
	if err != nil {
		return err
	}
	catalog, err := puppet.ReadCatalog(stored)
	if err != nil {
		return fault.From(err)
	}
	if v.part.Request.Part != nil {
		v.sensitive = slices.Concat([]byte(`{"catalog":`), catalog.JSON, []byte("}"))
	}
	plugins, err := v.tarball(ctx)
	if err != nil {
		return err
	}
	apply, err := puppet.ApplyJob(v.node(), plugins, catalog.JSON, puppet.ApplyOptions{
		Noop: v.part.Spec.Noop || preview, IgnoreNoopParameters: preview,
		NoDiff: v.part.Spec.NoDiff, Settings: content.Project.ApplySettings, RunID: v.part.Run.ID,
	})
	if err != nil {
		return err
	}
	op := v.puppetOperation(apply)
	// The report is on stdout. Stderr says such things as whose apply this one waits for.
	op.Output = func(stream journal.Stream, offset int, chunk []byte) {
		if stream == journal.Stderr {
			v.logOutput(stream, offset, chunk)
		}
	}
	return v.execute(ctx, op, func(ended journal.Result) (data.Map, *fault.Error) {
		value, failure := puppet.ParseApply(ended.Outcome, catalog.Secrets...)
		changes := puppet.Changes(value)
		if !preview || failure == nil { // Nobody is asked to approve those of a target that is left out.
			v.changes = puppet.CountChanges(changes)
		}
		v.logOutput(journal.Stdout, 0, puppet.ExecOutput(changes))
		return value, failure
	})
}
