package doctor

import (
	"context"
	"fmt"

	"github.com/rivet/rivet/internal/plan"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/wire"
)

// Plans parses the plans of the project and of its modulepath. It finds nothing if there are none.
func Plans(ctx context.Context, at *site.Site, content *site.Content) (findings []Finding) {
	const check = "plans"
	var names, paths []string
	for _, file := range plan.Files(content.Modules) {
		switch {
		case file.Module.Bundled:
		case file.Name == "":
			findings = append(findings, Finding{
				Check: check, Severity: Warning, Message: file.Path + " cannot be run as a plan.",
				Remedy: "Name it with small letters, digits and _, and end the name in .pp or .yaml.",
			})
		default:
			names, paths = append(names, file.Name), append(paths, file.Path)
		}
	}
	described, err := plan.Describe(ctx, at, content, names)
	if err != nil {
		return append(findings, Faulty(check, Warning, err, "Plans need Puppet where their worker runs. None was parsed."))
	}
	sound := 0
	for i, one := range described {
		if one.Error == nil {
			sound++
			continue
		}
		place := paths[i]
		if line := one.Error.Details["line"]; line != nil {
			place = fmt.Sprintf("%v:%v", one.Error.Details["file"], line)
		}
		findings = append(findings, Finding{
			Check: check, Severity: Failure, Message: place + ": " + one.Error.Msg, Remedy: "Mend it; `starter plan show " + one.Name + "` parses it again.",
		})
	}
	if sound > 0 {
		findings = append(findings, Fine(check, "Puppet parses %s.", wire.Plural(sound, "plan")))
	}
	return findings
}
