package step

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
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
	result := t.succeeded(nil, t.fitForHistory(outputs))
	if result.Value, err = data.Encode(outputs.Redacted()); err != nil {
		return fault.From(err)
	}
	return t.keep(ctx, result)
}

// fitForHistory leaves out sensitive outputs, and those that repeat a variable kept out of history.
func (t *terraformStep) fitForHistory(outputs terraform.Outputs) wire.TerraformReport {
	const maxSize, maxNames = 128 << 10, 300
	fit, size := map[string]json.RawMessage{}, 0
	var sensitive, private, notes []string
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		switch encoded, err := data.Encode(outputs[name]); {
		case outputs[name].Sensitive:
			sensitive = append(sensitive, name)
		case err != nil || t.repeatsPrivateVariable(outputs[name].Value):
			private = append(private, name)
		default:
			fit[name] = encoded
			size += len(name) + len(encoded)
		}
	}
	if size > maxSize {
		return wire.TerraformReport{LeftOut: "The outputs are left out, as they pass 128 KiB. The run's page has those that are not sensitive."}
	}
	if len(sensitive) > 0 {
		notes = append(notes, "Left out as sensitive: "+wire.Shorten(strings.Join(sensitive, ", "), maxNames)+".")
	}
	if len(private) > 0 {
		notes = append(notes, "Only on the run's page, as they repeat a variable: "+wire.Shorten(strings.Join(private, ", "), maxNames)+".")
	}
	return wire.TerraformReport{Outputs: fit, LeftOut: strings.Join(notes, " ")}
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
