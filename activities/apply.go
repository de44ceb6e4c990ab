package activities

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/puppet"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

// compiler is the one Puppet process that a worker loads for a run.
type compiler struct {
	start sync.Once
	*puppet.Compiler
	manifest puppet.Manifest
	err      error
	// turns keeps the wait for a free compile out of a target's timeout.
	turns chan struct{}
}

func (c *compiler) close() {
	// Do waits for a start in progress, which the end of the session's life has cut short.
	c.start.Do(func() { c.err = journal.Cancelled })
	if c.Compiler != nil {
		c.Close()
	}
}

func (s *session) startCompiler() (*compiler, error) {
	c := &s.compiler
	c.start.Do(func() {
		var content *site.Content
		if content, c.err = s.content(); c.err != nil {
			return
		}
		if c.manifest, c.err = s.manifest(content); c.err != nil {
			return
		}
		project := content.Project
		c.turns = make(chan struct{}, max(project.CompileConcurrency, 1))
		c.Compiler, c.err = puppet.StartCompiler(s.life, puppet.CompilerConfig{
			Modules: content.Modules, ProjectName: project.Name, ProjectDir: project.Dir,
			HieraConfig: project.HieraConfig, TrustedExternalCommand: project.TrustedExternalCommand,
			Concurrency: cap(c.turns), Ruby: site.CompilerRuby(), CacheDir: filepath.Join(s.config.Site.StateDir, "compiler"),
		})
		if c.err == nil {
			_, c.err = c.Check(s.life, c.manifest)
		}
	})
	return c, c.err
}

func (s *session) manifest(content *site.Content) (puppet.Manifest, error) {
	manifest := puppet.Manifest{Name: s.spec.Object, Code: s.spec.Code}
	switch {
	case manifest.Code != "":
		return manifest, nil
	case manifest.Name == "":
		return manifest, fault.New(fault.Usage, `There is nothing to apply. Give "manifest" or "code".`)
	}
	code, err := yamlfile.ReadText(content.Project.Path(manifest.Name))
	manifest.Code = string(code)
	return manifest, err
}

func (v *visit) catalogName() string { return fmt.Sprintf("catalog/%d", v.entry.Position) }

// compileCatalog compiles the manifest with one target's facts, on the worker.
func compileCatalog(ctx context.Context, v *visit) error {
	v.action = "apply"
	gathered, err := v.store.StepResult(ctx, v.run.ID, v.entry.Position, wire.StepFacts, 0)
	if err != nil {
		return err
	}
	catalog, err := v.compile(ctx, gathered)
	if err != nil {
		return err
	}
	for _, log := range catalog.Logs {
		event := record.Event{Kind: record.EventNotice, Step: wire.StepCompile, Target: v.entry.Name, Text: log.String()}
		if log.Level == puppet.LevelWarning {
			event.Kind, event.Text = record.EventWarning, log.Message
		}
		v.emit(event)
	}
	if err := v.store.PutBlob(ctx, store.Scratch(v.run.ID), v.catalogName(), catalog.JSON); err != nil {
		return err
	}
	return v.keep(ctx, v.result(nil, nil))
}

func (v *visit) compile(ctx context.Context, gathered record.Result) (puppet.Catalog, error) {
	c, err := v.startCompiler()
	if v.isCancelled() {
		err = journal.Cancelled
	}
	if err != nil {
		return puppet.Catalog{}, err
	}
	select {
	case c.turns <- struct{}{}:
		defer func() { <-c.turns }()
	case <-ctx.Done():
		return puppet.Catalog{}, ctx.Err()
	}
	ctx, stop := v.bounded(ctx, v.spec.Timeout)
	defer stop()
	catalog, err := c.Compile(ctx, c.manifest, v.entry.Target, gathered.Value)
	return catalog, fault.CauseOr(ctx, err)
}

// applyCatalog applies a target's own catalog.
func applyCatalog(ctx context.Context, v *visit) error {
	content, err := v.content()
	if err != nil {
		return err
	}
	catalog, err := v.store.Blob(ctx, store.Scratch(v.run.ID), v.catalogName())
	if err != nil {
		return err
	}
	plugins, err := v.tarball(ctx)
	if err != nil {
		return err
	}
	apply, err := puppet.ApplyJob(v.node(), plugins, catalog,
		puppet.ApplyOptions{Noop: v.spec.Noop, Settings: content.Project.ApplySettings, RunID: v.run.ID})
	if err != nil {
		return err
	}
	op := v.operation(apply)
	// The report is on stdout. Stderr says such things as whose apply this one waits for.
	op.Output = func(stream journal.Stream, offset int, chunk []byte) {
		if stream == journal.Stderr {
			v.logOutput(stream, offset, chunk)
		}
	}
	return v.execute(ctx, op, func(ended journal.Result) (data.Map, *fault.Error) { return puppet.ParseApply(ended.Outcome) })
}
