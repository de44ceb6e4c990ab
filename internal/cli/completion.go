package cli

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/bolt/task"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/store"
)

func completeWith(command *cobra.Command, flag string, values ...string) {
	// It fails only for a flag that does not exist.
	_ = command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

// completing offers the candidates that continue what is typed, after its last comma. A shell
// must not be made to wait or answer prompts, so on any trouble there are simply none.
func completing(a *app, candidates func(context.Context) ([]string, error)) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, typed string) (offers []string, _ cobra.ShellCompDirective) {
		const patience = 3 * time.Second
		ctx, stop := context.WithTimeout(command.Context(), patience)
		defer stop()
		a.keyboard = nil
		names, _ := candidates(ctx)
		done := typed[:strings.LastIndexByte(typed, ',')+1]
		for _, name := range names {
			if strings.HasPrefix(done+name, typed) {
				offers = append(offers, done+name)
			}
		}
		return offers, cobra.ShellCompDirectiveNoFileComp
	}
}

// firstArgument limits a completion to a command's first argument.
func firstArgument(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(command *cobra.Command, given []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(given) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(command, given, typed)
	}
}

func completeTargets(a *app, command *cobra.Command, flags *targetFlags) {
	_ = command.RegisterFlagCompletionFunc("targets", completing(a, func(ctx context.Context) ([]string, error) {
		flags.promptPassword, flags.promptSudoPassword = false, false
		hosts, err := flags.loadInventory(ctx, a)
		if err != nil {
			return nil, err
		}
		return hosts.Names(), nil
	}))
}

func completeTasks(a *app, flags *targetFlags) cobra.CompletionFunc {
	return firstArgument(completing(a, func(ctx context.Context) (names []string, err error) {
		var content *site.Content
		if content, err = flags.readContent(ctx, a); err == nil {
			tasks, _ := task.List(content.Modules, content.Project.Tasks)
			for _, listed := range tasks {
				names = append(names, listed.Name)
			}
		}
		return names, err
	}))
}

func completeRuns(a *app) cobra.CompletionFunc {
	return firstArgument(completing(a, func(ctx context.Context) (ids []string, err error) {
		at, err := a.project()
		if err != nil {
			return nil, err
		}
		if _, err := os.Stat(at.StateDir); errors.Is(err, os.ErrNotExist) {
			return nil, nil // Pressing Tab should not create it.
		}
		records, err := a.store(ctx)
		if err != nil {
			return nil, err
		}
		const latest = 30
		found, err := records.Runs(ctx, store.RunFilter{Limit: latest})
		for _, run := range found {
			ids = append(ids, run.ID)
		}
		return ids, err
	}))
}
