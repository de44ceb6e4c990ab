package step

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/terraform"
	"github.com/rivet/rivet/internal/wire"
)

func (t *terraformStep) readOutputs(ctx context.Context) error {
	stdout, failure, err := t.read(ctx, t.invoke(terraform.Output, ""))
	if err != nil {
		return err
	} else if failure != nil {
		return t.keep(ctx, t.failed(nil, failure))
	}
	outputs, err := terraform.ParseOutputs(stdout)
	if err != nil {
		return fault.From(err)
	}
	// The item shows them redacted. The whole ones are for a caller who asks to see them.
	if err := t.store.PutBlob(ctx, store.OfRun(t.part.Run.ID), store.OutputsBlob, stdout); err != nil {
		return err
	}
	result := t.succeeded(nil, wire.TerraformReport{Outputs: t.fitForHistory(outputs)})
	if result.Value, err = data.Encode(outputs.Redacted()); err != nil {
		return fault.From(err)
	}
	return t.keep(ctx, result)
}

// fitForHistory leaves out sensitive outputs, and those that repeat a variable kept out of history.
func (t *terraformStep) fitForHistory(outputs terraform.Outputs) map[string]json.RawMessage {
	const maxSize = 128 << 10
	fit, size := map[string]json.RawMessage{}, 0
	for name, output := range outputs.Public() {
		if encoded, err := data.Encode(output); err == nil && !t.repeatsPrivateVariable(output.Value) {
			fit[name] = encoded
			size += len(name) + len(encoded)
		}
	}
	if size > maxSize {
		return nil
	}
	return fit
}

func (t *terraformStep) repeatsPrivateVariable(output json.RawMessage) bool {
	const shortest = 4 // Shorter text turns up by chance.
	var value any
	if err := data.Decode(output, &value); err != nil {
		return true
	}
	for text := range data.Texts(value) {
		for _, variable := range t.part.Request.Vars {
			given := fmt.Sprint(variable)
			if min(len(text), len(given)) >= shortest && (strings.Contains(text, given) || strings.Contains(given, text)) {
				return true
			}
		}
	}
	return false
}
