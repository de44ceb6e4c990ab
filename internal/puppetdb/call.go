package puppetdb

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/rivet/rivet/internal/fault"
)

// Call is a call of a puppetdb_ function, as internal/plan/language/common/puppetdb.rb gives it.
// With neither a query nor a command, it asks for facts.
type Call struct {
	Instance  string          `json:"instance"`
	Query     json.RawMessage `json:"query"`
	Command   *Command        `json:"command"`
	Certnames []string        `json:"certnames"`
}

// Outcome is what the function returns or raises.
type Outcome struct {
	Value any          `json:"value"`
	Error *fault.Error `json:"error,omitempty"`
}

// Instances finds a client by its instance's name. An empty name is the default instance.
type Instances func(ctx context.Context, name string) (*Client, error)

// Perform returns an error only if it is safe to try again. So the end of the context does not
// interrupt a command, which the timeouts bound.
func (call Call) Perform(ctx context.Context, instances Instances) (outcome Outcome, err error) {
	client, err := instances(ctx, call.Instance)
	switch {
	case err != nil:
	case call.Command != nil:
		if outcome.Value, err = client.Send(context.WithoutCancel(ctx), *call.Command); err != nil {
			outcome.Error = fault.From(err)
		}
		return outcome, nil
	case call.Query != nil:
		outcome.Value, err = client.Query(ctx, call.Query)
	default:
		outcome.Value, err = client.Facts(ctx, call.Certnames)
	}
	if problem, is := errors.AsType[*fault.Error](err); is && ctx.Err() == nil && problem.Kind != fault.Store {
		return Outcome{Error: problem}, nil
	}
	return outcome, fault.CauseOr(ctx, err)
}
