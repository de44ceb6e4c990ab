package doctor

import (
	"slices"

	"github.com/rivet/rivet/internal/bolt/project"
	"github.com/rivet/rivet/internal/bolt/schema"
	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/data"
)

// IdleSettings warns of each setting that has no effect, in the project's files and in the
// inventory as it is written. That is the text, if there is any, or else the file.
func IdleSettings(settings *project.Project, inventoryFile, inventoryText string) (findings []Finding) {
	idle := settings.Output.Idle
	document, err := yamlfile.Parse(inventoryFile, []byte(inventoryText), nil)
	if inventoryText == "" {
		document, err = yamlfile.Load(inventoryFile, nil)
	}
	if err == nil { // The inventory has a check of its own.
		content, _ := document.Map()
		idle = slices.Concat(idle, idleBelow(content, document.Root()))
	}
	report := yamlfile.Warn(func(message string) {
		findings = append(findings, Finding{Check: "settings", Severity: Warning, Message: message})
	}).Limited()
	for _, message := range idle {
		report(message)
	}
	return findings
}

// idleBelow takes a group or a target.
func idleBelow(entry data.Map, at *yamlfile.Place) []string {
	idle := project.IdleOptions(schema.Get[data.Map](entry, "config"), at.Key("config"))
	for _, key := range []string{"targets", "groups"} {
		for i, member := range schema.Get[[]any](entry, key) {
			if member, isMap := member.(data.Map); isMap {
				idle = append(idle, idleBelow(member, at.Key(key).Item(i))...)
			}
		}
	}
	return idle
}
