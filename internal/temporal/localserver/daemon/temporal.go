package daemon

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/membership/static"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/primitives"
	"go.temporal.io/server/common/rpc/encryption"
	"go.temporal.io/server/common/testing/freeport"
	"go.temporal.io/server/temporal"
	"google.golang.org/grpc"

	"github.com/rivet/rivet/internal/temporal/localserver/internal/home"
)

const (
	clusterName = "active"
	// settleTime is how long work that can wait leaves the processors to the first run.
	settleTime = 2 * time.Second
)

type servicePorts map[primitives.ServiceName]int

// reservePort picks a port for Temporal, which insists on binding its own.
func reservePort(preferred int) int {
	if preferred != 0 {
		if listener, err := listen(preferred); err == nil && listener.Close() == nil && portOf(listener) == preferred {
			return preferred
		}
	}
	return freeport.MustGetFreePort()
}

// startTemporal starts what a workflow needs. Temporal's own worker service, which runs
// schedules and housekeeping, follows shortly, or as soon as a schedule is asked about.
func (d *daemon) startTemporal() error {
	ports := servicePorts{
		primitives.FrontendService: d.record.Port,
		primitives.HistoryService:  reservePort(0),
		primitives.MatchingService: reservePort(0),
		primitives.WorkerService:   reservePort(0),
	}
	startWorker := sync.OnceFunc(func() {
		go func() {
			if err := d.startServices(ports, temporal.ForServices([]string{string(primitives.WorkerService)})); err != nil {
				d.failed <- err
			}
		}()
	})
	noticeSchedules := func(ctx context.Context, request any, call *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		if strings.HasSuffix(call.FullMethod, "Schedule") {
			startWorker()
		}
		return handle(ctx, request)
	}
	err := d.startServices(ports, temporal.WithChainedFrontendGrpcInterceptors(noticeSchedules, d.front.Intercept), temporal.ForServices([]string{
		string(primitives.FrontendService), string(primitives.HistoryService), string(primitives.MatchingService),
	}))
	if err == nil {
		time.AfterFunc(settleTime, startWorker)
	}
	return err
}

func (d *daemon) startServices(ports servicePorts, options ...temporal.ServerOption) error {
	// Static hosts stand in for the membership protocol, whose ports could not be guarded.
	hosts := map[primitives.ServiceName]static.Hosts{}
	for service, port := range ports {
		hosts[service] = static.SingleLocalHost(home.Address(port))
	}
	server, err := temporal.NewServer(append(options,
		temporal.WithConfig(serverConfig(ports)),
		temporal.WithStaticHosts(hosts),
		temporal.WithDynamicConfigClient(tuning()),
		temporal.WithLogger(log.NewZapLogger(log.BuildZapLogger(log.Config{Level: "error"}))),
		temporal.WithCustomMetricsHandler(metrics.NoopMetricsHandler),
		temporal.WithTLSConfigFactory(&encryption.FixedTLSConfigProvider{
			InternodeServerConfig: d.tls, InternodeClientConfig: d.tls,
			FrontendServerConfig: d.tls, FrontendClientConfig: d.tls,
		}),
	)...)
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		return fmt.Errorf("starting Temporal on %s: %w", d.dir.Path(databaseName), err)
	}
	return nil
}

// serverConfig leaves the HTTP, metrics and profiling ports unset, and so closed.
func serverConfig(ports servicePorts) *config.Config {
	const store = "sqlite"
	frontend := home.Address(ports[primitives.FrontendService])
	services := map[string]config.Service{}
	for service, port := range ports {
		services[string(service)] = config.Service{RPC: config.RPC{GRPCPort: port, BindOnIP: home.Host}}
	}
	return &config.Config{
		Services:     services,
		PublicClient: config.PublicClient{HostPort: frontend},
		Persistence: config.Persistence{
			DefaultStore: store, VisibilityStore: store, NumHistoryShards: 1,
			DataStores: map[string]config.DataStore{store: {SQL: database()}},
		},
		ClusterMetadata: &cluster.Config{
			FailoverVersionIncrement: 10, MasterClusterName: clusterName, CurrentClusterName: clusterName,
			ClusterInformation: map[string]cluster.ClusterInformation{
				clusterName: {Enabled: true, InitialFailoverVersion: 1, RPCAddress: frontend},
			},
		},
		DCRedirectionPolicy: config.DCRedirectionPolicy{Policy: "noop"},
	}
}
