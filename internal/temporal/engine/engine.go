// Package engine connects to Temporal: the project's local server, or a cluster.
package engine

import (
	"context"
	"log/slog"
	"net"
	"os"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/temporal/localserver"
)

// localTimeout covers a restart of the server on a loaded machine.
const localTimeout = 30 * time.Second

// Options say which Temporal to use.
type Options struct {
	StateDir string
	// ServerIdle is how long a local server that this starts stays idle. Zero means the default.
	ServerIdle time.Duration
	// Project, if set, is one whose runs a local server's Web UI is to show.
	Project *localserver.Project
	// UIURL is a cluster's Web UI.
	UIURL string
	// Address and Namespace come from flags. Empty leaves them to the TEMPORAL_* settings.
	Address, Namespace string
	// Logger receives the SDK's messages; nil drops them.
	Logger  *slog.Logger
	Metrics client.MetricsHandler
}

// Engine is a connection to Temporal.
type Engine struct {
	Client    client.Client
	Local     bool
	Namespace string
	// Address is where Temporal was when Connect returned.
	Address string

	identity   record.Temporal
	uiURL      string
	stateDir   string
	serverIdle time.Duration
	server     *localserver.Server
}

// Connect reaches the cluster that is configured, or else the local server, which it starts if
// need be and keeps running until Close.
func Connect(ctx context.Context, options Options) (*Engine, error) {
	profile, err := clusterProfile(options)
	if err != nil {
		return nil, err
	}
	if profile != nil {
		return connectCluster(ctx, options, profile)
	}
	return connectLocal(ctx, options)
}

// Close ends the connection, and lets a local server exit once it is idle.
func (e *Engine) Close() {
	e.Client.Close()
	if e.Local {
		e.server.Release()
	}
}

// Identity says which Temporal this is.
func (e *Engine) Identity() record.Temporal { return e.identity }

// Ping checks that Temporal answers.
func (e *Engine) Ping(ctx context.Context) error {
	_, err := e.Client.CheckHealth(ctx, &client.CheckHealthRequest{})
	return err
}

// Revive starts the local server again if it was stopped, and reports whether it did.
func (e *Engine) Revive(ctx context.Context) bool {
	if !e.Local {
		return false
	}
	if _, running, err := localserver.Find(e.stateDir); err != nil || running {
		return false
	}
	server, err := localserver.Ensure(ctx, e.stateDir, e.serverIdle)
	if err == nil {
		server.Release()
	}
	return err == nil
}

func connectLocal(ctx context.Context, options Options) (*Engine, error) {
	if options.Namespace != "" && options.Namespace != localserver.Namespace {
		return nil, fault.New(fault.Usage, "The local server has only the namespace %q. To use %q, give its cluster with --address.",
			localserver.Namespace, options.Namespace)
	}
	server, err := localserver.Ensure(ctx, options.StateDir, options.ServerIdle)
	if err != nil {
		return nil, err
	}
	settings := options.complete(localOptions(server))
	if options.Project != nil {
		settings.ConnectionOptions.DialOptions = append(settings.ConnectionOptions.DialOptions, localserver.Introduce(*options.Project))
	}
	connection, err := client.DialContext(ctx, settings)
	if err != nil {
		server.Release()
		return nil, fault.New(fault.Engine,
			"The local Temporal server (process %d, %s) does not answer: %v. Run 'starter server stop' and try again; its log is %s.",
			server.PID, server.Address, err, server.LogPath())
	}
	hostname, _ := os.Hostname() // The directory alone will do.
	return &Engine{
		identity: record.Temporal{Local: true, Address: hostname + ":" + options.StateDir, Namespace: server.Namespace},
		Client:   connection, Local: true, Namespace: server.Namespace, Address: server.Address,
		stateDir: options.StateDir, serverIdle: options.ServerIdle, server: server,
	}, nil
}

func localOptions(server *localserver.Server) client.Options {
	return client.Options{
		// The dialer finds the port anew for each connection.
		HostPort:  "passthrough:///" + server.Address,
		Namespace: server.Namespace,
		// These reports serve a cluster's view of its fleet, and would add to every start and stop.
		WorkerHeartbeatInterval: -1,
		ConnectionOptions: client.ConnectionOptions{
			TLS:                  server.TLS(),
			GetSystemInfoTimeout: localTimeout,
			GrpcCompression:      &client.GrpcCompressionNone{},
			DialOptions: []grpc.DialOption{
				grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return server.Dial(ctx) }),
				grpc.WithConnectParams(grpc.ConnectParams{
					Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
					MinConnectTimeout: localTimeout,
				}),
			},
		},
	}
}

// complete adds what local and cluster connections have in common.
func (o Options) complete(settings client.Options) client.Options {
	logger := o.Logger
	if logger == nil {
		logger = slog.New(slog.DiscardHandler)
	}
	settings.Logger = log.NewStructuredLogger(logger)
	settings.MetricsHandler = o.Metrics
	settings.DataConverter = DataConverter()
	return settings
}
