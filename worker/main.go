// Command worker serves one project's task queue: its schedules, and runs started elsewhere.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/settings"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/temporal/engine"
	"github.com/rivet/rivet/internal/temporal/localserver/daemon"
	"github.com/rivet/rivet/internal/temporal/workers"
	"github.com/rivet/rivet/internal/version"
)

// errLogged stands for an error that is in the log already, which must hold records alone.
var errLogged = errors.New("see the log")

type options struct {
	settings   settings.Settings
	projectDir string
	engine     engine.Options
	listen     string
	logFormat  string
	logLevel   string
}

func main() {
	daemon.RunIfRequested()
	if err := newCommand().Execute(); err != nil {
		if !errors.Is(err, errLogged) {
			fmt.Fprint(os.Stderr, "Error: "+render.Indent(err.Error(), ""))
		}
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	read, malformed := settings.Read(os.Getenv)
	given := options{settings: read}
	command := &cobra.Command{
		Use:   "worker",
		Short: "Serve a Bolt project's workflows until stopped",
		Long: "Serve a Bolt project's workflows: its schedules, and runs started on a cluster or from the Web UI.\n" +
			"On SIGTERM it hands its work over. Processes on targets keep running, and the next worker collects them.",
		Example: "  worker --project /srv/bolt\n  TEMPORAL_ADDRESS=temporal:7233 worker --listen 127.0.0.1:9464",
		Version: version.String(), Args: cobra.NoArgs, SilenceErrors: true, SilenceUsage: true,
		RunE: func(command *cobra.Command, _ []string) error {
			logger, err := given.logger()
			if err = cmp.Or(malformed, err, given.checkPages()); err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			// A signal that comes while it is still connecting is not a failure.
			if err := serve(ctx, given, logger); err != nil && ctx.Err() == nil {
				logger.Error(err.Error())
				return errLogged
			}
			return nil
		},
	}
	flags := command.Flags()
	flags.StringVar(&given.projectDir, "project", "", "the Bolt project's `directory` (default: the nearest above this one)")
	flags.StringVar(&given.engine.Address, "address", "", "a Temporal cluster's `host:port` (default: TEMPORAL_ADDRESS, else a local server)")
	flags.StringVar(&given.engine.Namespace, "namespace", "", "the cluster's namespace (default: TEMPORAL_NAMESPACE)")
	flags.StringVar(&given.listen, "listen", read.Listen, "serve /healthz, /metrics and, with RIVET_PAGES_TOKEN, the run pages on this `host:port` (default: RIVET_LISTEN, else not at all)")
	flags.StringVar(&given.logFormat, "log-format", "json", "json or text")
	flags.StringVar(&given.logLevel, "log-level", read.LogLevel, "debug, info, warn or error")
	return command
}

func (o options) logger() (*slog.Logger, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(o.logLevel)); err != nil {
		return nil, fmt.Errorf("--log-level takes debug, info, warn or error, not %q", o.logLevel)
	}
	switch handling := (&slog.HandlerOptions{Level: level}); o.logFormat {
	case "json":
		return slog.New(slog.NewJSONHandler(os.Stderr, handling)), nil
	case "text":
		return slog.New(slog.NewTextHandler(os.Stderr, handling)), nil
	}
	return nil, fmt.Errorf("--log-format takes json or text, not %q", o.logFormat)
}

func serve(ctx context.Context, given options, logger *slog.Logger) error {
	at, err := site.Find(given.projectDir, given.settings, func(message string) { logger.Warn(message) })
	if err != nil {
		return err
	}
	logger = logger.With("project", at.Name)
	metrics := newMetrics(logger)
	defer metrics.close()
	given.engine.Logger, given.engine.Metrics = logger, metrics.handler

	c, err := client.Connect(ctx, at, client.Dial, given.engine, logger)
	if err != nil {
		return err
	}
	defer c.Close()
	if !c.Engine.Identity().Local && at.Project.Name == "" {
		logger.Warn("the project has no name, so it shares its queue and facts with other such projects; set name in bolt-project.yaml")
	}
	if given.listen != "" {
		stopListening, err := listen(given.listen, c, metrics, logger)
		if err != nil {
			return err
		}
		defer stopListening()
	}
	serving, err := c.Engine.Serve(ctx, workers.Config{Site: at, Store: c.Store, Logger: logger})
	if err != nil {
		return err
	}
	defer serving.Stop()
	defer startAlerts(ctx, c)()
	logger.Info("serving", "queues", serving.Queues(), "temporal", c.Engine.Identity().Address, "store", c.Store.Location, "version", version.String())

	for checks := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			logger.Info("handing over")
			return nil
		case err := <-serving.Failed():
			return err
		case <-checks:
			if err := c.CheckState(); err != nil {
				return err
			}
		}
	}
}
