package plan

import (
	"cmp"
	"context"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/puppet"
	"github.com/rivet/rivet/internal/site"
)

// LookUp finds a key as a plan would outside its apply blocks, and so in Hiera's plan_hierarchy.
func LookUp(ctx context.Context, at *site.Site, content *site.Content, asked puppet.Lookup) (puppet.Found, error) {
	var answer struct {
		puppet.Found
		Error *fault.Error `json:"error"`
	}
	ruby, err := startEvaluator(ctx, at, content, "RIVET_LOOKUP=1")
	if err != nil {
		return answer.Found, err
	}
	defer ruby.close()
	limits := DefaultLimits()
	defer ruby.watch(ctx, limits.Memory)()

	var told request
	if _, err = ruby.receive(limits); err == nil {
		err = ruby.reply(reply{Value: asked})
	}
	if err == nil {
		told, err = ruby.receive(limits)
	}
	if err == nil {
		err = data.Decode(told.body, &answer)
	}
	switch {
	case err != nil:
		return answer.Found, cmp.Or[error](ctx.Err(), fault.New(fault.Engine, "Puppet stopped while it looked up %s: %v.", asked.Key, err))
	case answer.Error != nil:
		return answer.Found, answer.Error
	}
	return answer.Found, nil
}
