package scope

import (
	"context"

	"github.com/rivet/rivet/internal/puppet"
)

// Compiler is the one Puppet process that a worker loads for a tree.
type Compiler struct {
	*puppet.Compiler
	turns chan struct{}
}

// Compiler starts it on first need.
func (r *Root) Compiler() (*Compiler, error) {
	return r.compiler.Get(func() (*Compiler, error) {
		content, err := r.Content()
		if err != nil {
			return nil, err
		}
		project := content.Project
		c := &Compiler{turns: make(chan struct{}, max(project.CompileConcurrency, 1))}
		c.Compiler, err = puppet.StartCompiler(r.life, puppet.CompilerConfig{
			Modules: content.Modules, ProjectDir: project.Dir,
			HieraConfig: project.HieraConfig, TrustedExternalCommand: project.TrustedExternalCommand,
			Concurrency: cap(c.turns), Ruby: r.Site.Settings.CompilerRuby(), CacheDir: r.Site.CompilerCache(),
		})
		return c, err
	})
}

// TakeTurn waits for a free compile, so that the wait can stay out of a target's timeout.
func (c *Compiler) TakeTurn(ctx context.Context) (done func(), err error) {
	select {
	case c.turns <- struct{}{}:
		return func() { <-c.turns }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
