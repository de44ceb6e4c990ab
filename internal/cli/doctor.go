package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/doctor"
	"github.com/rivet/rivet/internal/remote/transport"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

func doctorCommand(a *app) *cobra.Command {
	var flags targetFlags
	command := &cobra.Command{
		Use: "doctor", Short: "Check the project, its plans, the engine and the tools; with --targets also login, sudo and the agent",
		Example: "  starter doctor\n  starter doctor -t web", Args: takes(),
		RunE: func(command *cobra.Command, _ []string) error {
			findings := a.examine(command.Context(), &flags)
			healthy := !slices.ContainsFunc(findings, func(finding doctor.Finding) bool { return finding.Severity == doctor.Failure })
			if err := a.printFindings(findings, healthy); err != nil || healthy {
				return err
			}
			return exitFailed
		},
	}
	flags.addSelection(a, command)
	flags.addConnection(command.Flags())
	return command
}

func (a *app) examine(ctx context.Context, flags *targetFlags) []doctor.Finding {
	tools := []doctor.Finding{doctor.Puppet(ctx, a.settings.CompilerRuby()), doctor.Terraform(ctx)}
	at, err := a.project()
	if err != nil {
		return append([]doctor.Finding{doctor.Faulty("project", doctor.Failure, err, "Mend bolt-project.yaml, or name the project with --project.")}, tools...)
	}
	findings := []doctor.Finding{doctor.Fine("project", "%s, in %s.", at.Name, at.Project.Dir)}
	chosen, err := flags.selectHere(ctx, a, "all")
	if err != nil {
		findings = append(findings, doctor.Faulty("inventory", doctor.Failure, err, "Mend it; `starter inventory show --detail` shows how it is read."))
	} else {
		findings = append(findings, doctor.Fine("inventory", "%s from %s, and %s.", wire.Plural(len(chosen.names), "target"),
			chosen.hosts.Path(), wire.Plural(len(chosen.content.Modules.All()), "module")))
	}
	if chosen.hosts != nil {
		findings = append(findings, doctor.IdleSettings(at.Project, chosen.hosts.Path(), a.settings.Inventory)...)
	}
	if chosen.content != nil {
		findings = append(findings, doctor.Plans(ctx, at, chosen.content)...)
	}
	findings = slices.Concat(findings, []doctor.Finding{a.examineStore(ctx)}, doctor.Notifications(ctx, at, a.courier()), a.examineEngine(ctx), tools)

	if err == nil && (flags.chooses() || len(flags.exclude) > 0) {
		pool := transport.NewPool(transport.Config{Prompt: a.askSecret, Warn: func(_ context.Context, message string) { a.warn(message) }})
		defer pool.Close()
		findings = append(findings, doctor.Targets(ctx, pool, chosen.hosts, chosen.content.Modules, chosen.names, at.Project.Concurrency)...)
	}
	return findings
}

func (a *app) examineStore(ctx context.Context) doctor.Finding {
	records, err := a.store(ctx)
	if err != nil {
		return doctor.Faulty("store", doctor.Failure, err, "Check RIVET_STATE_DIR, or RIVET_STORE_URL and RIVET_STORE_KEY.")
	}
	if records.IsRotating() {
		return doctor.Faulty("store", doctor.Warning, errors.New("some values are still sealed with a former key"), "Run `starter state rotate-key` again.")
	}
	return doctor.Fine("store", "%s opens, and its key fits.", records.Location)
}

func (a *app) examineEngine(ctx context.Context) []doctor.Finding {
	temporal, err := a.dial(ctx, a.engine)
	if err != nil {
		return []doctor.Finding{doctor.Faulty("temporal", doctor.Failure, err, "Check the TEMPORAL_* settings, or unset them to use the local server.")}
	}
	defer temporal.Close()
	queue := workflows.TaskQueue(a.site.Name)
	workers := doctor.Fine("workers", "A worker serves the queue %s.", queue)
	if !(&client.Client{Site: a.site, Engine: temporal}).HasWorker(ctx) {
		workers = doctor.Finding{
			Check: "workers", Severity: doctor.Failure, Message: "No worker serves the queue " + queue + ".", Remedy: "Start one with: " + a.workerCommand(),
		}
		if temporal.Identity().Local {
			workers.Severity = doctor.Warning
			workers.Message += " Only schedules and runs from the Web UI need one."
		}
	}
	return []doctor.Finding{doctor.Fine("temporal", "It answers: %s.", temporal.Identity()), workers}
}

func (a *app) printFindings(findings []doctor.Finding, healthy bool) error {
	if a.wantsJSON() {
		object := render.NewObject(a.out)
		object.Set("ok", healthy)
		object.Set("findings", findings)
		return object.Close()
	}
	for _, finding := range findings {
		subject := finding.Check
		if finding.Target != "" {
			subject = render.Line(finding.Target) + " " + subject
		}
		fmt.Fprintf(a.out, "%-8s %s: %s", finding.Severity, subject, render.Indent(finding.Message, ""))
		fmt.Fprint(a.out, render.Indent(a.hint(finding.Remedy), "         "))
	}
	return nil
}
