package render

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/puppet"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/report"
	"github.com/rivet/rivet/internal/wire"
)

func bodyOf(ctx context.Context, shown *report.Report, item record.Item, options RunOptions) (body, error) {
	if item.Status == wire.Success && !options.Verbose && (item.Step == wire.StepFacts || item.Step == wire.StepOutput) {
		return body{}, nil // `facts show` and the run's outputs show these.
	}
	result, err := shown.Result(ctx, item)
	if err != nil || result.Value == nil {
		return body{}, err
	}
	value, err := decodeValue(item, result.Value)
	if err != nil {
		return body{}, err
	}
	long := map[string]string{}
	for key, excerpt := range result.Excerpts {
		if options.Verbose || key == "_output" || (key == "merged_output" && !options.Streamed) {
			if long[key], err = readExcerpt(ctx, shown, excerpt); err != nil {
				return body{}, err
			}
		}
	}
	if options.Verbose {
		return body{text: Pretty(value), long: long}, nil
	}
	for key, text := range long {
		value[key] = text
	}
	return body{text: gist(shown, item, result, value, options)}, nil
}

func gist(shown *report.Report, item record.Item, result record.Result, value data.Map, options RunOptions) string {
	var body strings.Builder
	_, hasReport := value["report"]
	switch {
	case shown.Source.Command.IsTerraform():
		section(&body, terraformText(item, value))
	case item.Step.RunsCatalog() && hasReport:
		writeChanges(&body, result, options.folded)
		section(&body, text(value, "_output"))
		if result.Error != nil && result.Error.Kind == puppet.KindResourceFailure {
			return body.String() // The message would repeat the failed resources.
		}
	case item.Step == wire.StepCommand || item.Step == wire.StepScript:
		if !options.Streamed {
			section(&body, text(value, "merged_output"))
		}
	case item.Step == wire.StepLookup && item.Status == wire.Success:
		section(&body, Plain(value["value"]))
	default:
		writeValue(&body, value)
	}
	if result.Error != nil {
		section(&body, result.Error.Msg)
	}
	return body.String()
}

func text(value data.Map, key string) string {
	found, _ := value[key].(string)
	return found
}

func section(body *strings.Builder, content string) {
	if content = strings.Trim(content, "\r\n"); content != "" {
		body.Grow(len(content) + 1)
		body.WriteString(content)
		body.WriteByte('\n')
	}
}

// terraformText shows a plan whole. Of a change, whose progress was shown live, it keeps the total.
func terraformText(item record.Item, value data.Map) string {
	stdout := text(value, "stdout")
	if item.Step == wire.StepTerraformPlan {
		return TerraformPlanText(stdout)
	}
	for line := range strings.Lines(stdout) {
		if strings.Contains(line, " complete! Resources: ") {
			return line
		}
	}
	return ""
}

// TerraformPlanText drops Terraform's advice on applying the saved plan, which only Rivet can do.
func TerraformPlanText(stdout string) string {
	plan, _, _ := strings.Cut(stdout, "Saved the plan to: ")
	return strings.TrimRight(plan, "─\n ")
}

func writeChanges(body *strings.Builder, result record.Result, folded *fleetChanges) {
	changes, _ := puppet.StoredChanges(result.Value)
	for _, change := range changes {
		if !folded.has(change) {
			body.WriteString(changeText(change))
		}
	}
}

func writeValue(body *strings.Builder, value data.Map) {
	section(body, text(value, "_output"))
	rest := maps.Clone(value)
	delete(rest, "_output")
	delete(rest, "_error")
	if len(rest) > 0 {
		section(body, Pretty(rest))
	}
}

// Pretty is a user's value as indented JSON. It is not yet safe for a terminal.
func Pretty(value any) string {
	encoded, err := data.Encode(value)
	var indented bytes.Buffer
	if err == nil {
		err = json.Indent(&indented, encoded, "", "  ")
	}
	if err != nil {
		return fmt.Sprint(value)
	}
	return indented.String()
}

// Plain is Pretty, but leaves a string as it is.
func Plain(value any) string {
	if text, isText := value.(string); isText {
		return text
	}
	return Pretty(value)
}

// Value is a user's value on one line: a string as it is, and anything else as JSON.
func Value(value any) string {
	if plain, isText := value.(string); isText {
		return Line(plain)
	}
	return compact(value)
}

func compact(value any) string {
	encoded, err := data.Encode(value)
	if err != nil {
		return Line(fmt.Sprint(value))
	}
	return Line(string(encoded))
}
