package step

import (
	"context"

	"github.com/rivet/rivet/internal/puppet"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/wire"
)

// queryResources reads the state of a target's resources. It changes nothing, so it may be repeated.
func queryResources(ctx context.Context, v *visit) error {
	v.action, v.object = "task", "apply_helpers::query_resources"
	plugins, err := v.tarball(ctx)
	if err != nil {
		return err
	}
	query, err := puppet.ResourcesJob(v.node(), plugins, v.part.Spec.Arguments)
	if err != nil {
		return err
	}
	op := v.puppetOperation(query)
	op.ReadOnly = true
	op.Keep = func(ended journal.Result) error {
		if result, abnormal := v.abnormalResult(ended); abnormal {
			return v.keep(ctx, result)
		}
		value, failure := puppet.ParseResources(ended.Outcome)
		if failure != nil {
			return v.keep(ctx, v.result(nil, failure))
		}
		return v.keep(ctx, record.Result{Status: wire.Success, Action: v.action, Object: v.object, Value: value})
	}
	return v.runner.Journal.Run(ctx, op)
}
