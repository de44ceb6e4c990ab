package puppet

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
)

// codeException is Bolt's for an error that Puppet raised.
const codeException fault.Code = "EXCEPTION"

// Lookup is a question for Hiera.
type Lookup struct {
	Key string `json:"key"`
	// Vars stand for a plan's variables.
	Vars data.Map `json:"vars,omitempty"`
}

// Found is Hiera's answer, with what is Sensitive redacted.
type Found struct {
	Value json.RawMessage `json:"value"`
	Logs  []Log           `json:"logs"`
}

// LookUp finds a key as a catalog of the target would. When the context ends, the error is the context's.
func (c *Compiler) LookUp(ctx context.Context, asked Lookup, t *target.Target, gathered json.RawMessage) (Found, error) {
	if err := c.slots.Acquire(ctx, 1); err != nil {
		return Found{}, err
	}
	defer c.slots.Release(1)

	request, err := data.Encode(compileRequest{Name: t.Name, Facts: gathered, InventoryFacts: t.Facts, Vars: t.Vars, Lookup: &asked})
	if err != nil {
		return Found{}, err
	}
	told, err := c.ask(ctx, Manifest{}, request)
	hide := newMask(slices.Concat(t.Secrets, told.Secrets))
	switch _, isFault := errors.AsType[*fault.Error](err); {
	case ctx.Err() != nil:
		return Found{}, ctx.Err()
	case isFault:
		return Found{}, err
	case err != nil:
		return Found{}, fault.New(fault.Unexpected, "Could not look up %s: %v.", asked.Key, err).WithCode(codeException)
	case told.Error != nil:
		return Found{}, fault.New(fault.Unexpected, "%s", hide.text(*told.Error)).WithCode(codeException)
	}
	return Found{Value: told.Value, Logs: hide.logs(told.Logs)}, nil
}
