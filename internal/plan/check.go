package plan

import (
	"cmp"
	"context"
	"strings"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/wire"
)

// Check loads a plan and gives it its parameters, as a run would, and evaluates nothing. The refusal
// is the run's. The error says that Puppet could not be asked.
func Check(ctx context.Context, at *site.Site, content *site.Content, spec wire.Spec, request record.Request) (refusal *fault.Error, err error) {
	asked := order{Plan: spec.Object, Params: request.PlanParams, Pairs: request.Pairs, Check: true, Whole: !rolls(spec)}
	if len(spec.Targets) > 0 || spec.Query != "" {
		asked.Targets = new(strings.Join(spec.Targets, ","))
	} else if rolls(spec) {
		return nothingToRoll(), nil
	}
	ruby, err := startEvaluator(ctx, at, content)
	if err != nil {
		return nil, err
	}
	defer ruby.close()
	limits := DefaultLimits()
	defer ruby.watch(ctx, limits.Memory)()

	for err == nil {
		next, lost := ruby.receive(limits)
		switch err = lost; {
		case err != nil || next.kind == "say":
		case next.kind == "files":
			err = ruby.reply(reply{Value: realFiles{Project: content.Project.Dir, Modules: map[string]string{}}})
		case next.kind == "next":
			err = ruby.reply(reply{Value: asked})
		case next.kind == "outcome":
			var outcome record.PlanOutcome
			err = data.Decode(next.body, &outcome)
			return withModuleHint(outcome.Error, content), err
		default:
			err = errLost
		}
	}
	return nil, cmp.Or[error](ctx.Err(), fault.New(fault.Engine, "Puppet stopped while it read the plan %s: %v.", spec.Object, err))
}
