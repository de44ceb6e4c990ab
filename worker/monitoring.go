package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/uber-go/tally/v4"
	tallyprometheus "github.com/uber-go/tally/v4/prometheus"
	sdk "go.temporal.io/sdk/client"
	sdktally "go.temporal.io/sdk/contrib/tally"

	"github.com/rivet/rivet/internal/client"
	projectmetrics "github.com/rivet/rivet/internal/metrics"
)

const healthTimeout = 5 * time.Second

// metrics gathers the SDK's metrics and Rivet's own for Prometheus.
type metrics struct {
	handler  sdk.MetricsHandler
	registry *prometheus.Registry
	page     http.Handler
	scope    io.Closer
}

func newMetrics(logger *slog.Logger) metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	reporter := tallyprometheus.NewReporter(tallyprometheus.Options{
		Registerer: registry, Gatherer: registry, DefaultTimerType: tallyprometheus.HistogramTimerType,
		OnRegisterError: func(err error) { logger.Debug("a metric was dropped", "error", err) },
	})
	scope, closer := tally.NewRootScope(tally.ScopeOptions{
		CachedReporter: reporter, Separator: tallyprometheus.DefaultSeparator, SanitizeOptions: &sdktally.PrometheusSanitizeOptions,
		OmitCardinalityMetrics: true,
	}, time.Second)
	return metrics{registry: registry, handler: sdktally.NewMetricsHandler(sdktally.NewPrometheusNamingScope(scope)), page: reporter.HTTPHandler(), scope: closer}
}

func (m metrics) close() { _ = m.scope.Close() }

// listen serves /metrics, and /healthz, which is 200 while Temporal and the store both answer.
// Neither shows a target or a run, as the run pages beside them do.
func listen(address string, connected *client.Client, m metrics, logger *slog.Logger) (stop func(), err error) {
	if err := projectmetrics.Register(m.registry, connected); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--listen needs a free HOST:PORT: %w", err)
	}
	routes := http.NewServeMux()
	addPages(routes, connected)
	routes.Handle("GET /metrics", m.page)
	routes.HandleFunc("GET /healthz", func(response http.ResponseWriter, request *http.Request) {
		if part, err := unhealthy(request.Context(), connected); err != nil {
			logger.Warn("unhealthy", "part", part, "error", err)
			http.Error(response, part+" does not answer", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(response, "ok")
	})
	server := &http.Server{Handler: routes, ReadHeaderTimeout: healthTimeout}
	go func() { _ = server.Serve(listener) }() // It returns when it is closed.
	logger.Info("listening", "address", listener.Addr().String())
	return func() { _ = server.Close() }, nil
}

func unhealthy(ctx context.Context, connected *client.Client) (part string, err error) {
	ctx, stop := context.WithTimeout(ctx, healthTimeout)
	defer stop()
	if err := connected.Store.Ping(ctx); err != nil {
		return "the store", err
	}
	return "Temporal", connected.Engine.Ping(ctx)
}
