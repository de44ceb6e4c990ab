// Command workflow runs a workflow of your own that calls Rivet's as children.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"log/slog"
	"os"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	sdklog "go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"

	"github.com/rivet/rivet/workflows"
)

const queue = "build-and-prepare"

func main() {
	var order Order
	flag.StringVar(&order.Project, "project", "workflow", "the name of the project that Rivet's worker serves")
	flag.StringVar(&order.Dir, "dir", "infra", "the Terraform configuration, within that project")
	flag.Parse()
	if err := run(context.Background(), order); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, order Order) error {
	settings, err := envconfig.LoadDefaultClientOptions() // The TEMPORAL_* variables.
	if err != nil {
		return err
	}
	settings.Logger = sdklog.NewStructuredLogger(slog.Default())
	temporal, err := client.DialContext(ctx, settings)
	if err != nil {
		return err
	}
	defer temporal.Close()

	own := worker.New(temporal, queue, worker.Options{})
	own.RegisterWorkflow(BuildAndPrepare)
	if err := own.Start(); err != nil {
		return err
	}
	defer own.Stop()

	execution, err := temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{TaskQueue: queue}, BuildAndPrepare, order)
	if err != nil {
		return err
	}
	var result workflows.Result
	if err := execution.Get(ctx, &result); err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(result)
}
