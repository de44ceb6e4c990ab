package project

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rivet/rivet/internal/bolt/schema"
	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
)

// LogLevels are Bolt's, from the most talkative.
var LogLevels = []string{"trace", "debug", "info", "warn", "error", "fatal"}

// LogDisabled turns a log off, in place of its settings.
const LogDisabled = "disable"

// Output is the settings that only the command line acts on.
type Output struct {
	Color, Spinner, Stream bool
	// ConsoleLevel is one of LogLevels, or LogDisabled, or empty if the project does not say.
	ConsoleLevel string
	Logs         []Log
	// Idle has a sentence for each setting that is accepted and changes nothing.
	Idle []string
}

// Log is a file that the project asks for.
type Log struct {
	Path, Level string
	Append      bool
}

// output only warns of a faulty log, as no work depends on one.
func (l *layers) output(project *Project, warn yamlfile.Warn) Output {
	output := Output{Color: l.values["color"] != false, Spinner: l.values["spinner"] != false, Stream: l.values["stream"] == true}
	output.Idle = l.idle
	want := &schema.Type{Kind: schema.String | schema.Map, Enum: []string{LogDisabled}, Fields: schema.Fields{
		"level": schema.OneOf(LogLevels...), "append": schema.Of(schema.Boolean),
	}}
	checker := schema.Checker{Unknown: project.Unless("unknown_option", warn)}
	logs := schema.Get[data.Map](l.values, "log")
	for _, name := range slices.Sorted(maps.Keys(logs)) {
		if logs[name] == nil {
			continue
		}
		if err := checker.Check(logs[name], want, l.logPlaces[name]); err != nil {
			warn.Printf("%s Until then, that log's settings are ignored.", fault.From(err).Msg)
			continue
		}
		settings, enabled := logs[name].(data.Map)
		level := schema.Get[string](settings, "level")
		switch {
		case name == "console" && enabled:
			output.ConsoleLevel = level
		case name == "console":
			output.ConsoleLevel = LogDisabled
		case enabled:
			output.Logs = append(output.Logs, Log{Path: project.Path(name), Level: cmp.Or(level, "warn"), Append: settings["append"] != false})
		}
	}
	return output
}
