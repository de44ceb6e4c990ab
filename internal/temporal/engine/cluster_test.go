package engine_test

import (
	"context"
	"crypto/tls"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/temporal/engine"
	"github.com/rivet/rivet/internal/temporal/localserver"
)

// newCluster sets the environment for another project's server, which needs mutual TLS.
func newCluster(t *testing.T) (server *localserver.Server, stateDir string) {
	stateDir = newStateDir(t)
	server, err := localserver.Ensure(t.Context(), stateDir, 0)
	require.NoError(t, err)
	t.Cleanup(server.Release)
	setenv(t, server.Env()...)
	return server, stateDir
}

func setenv(t *testing.T, settings ...string) {
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
}

// keyChecker stands in for a Temporal that wants an API key.
type keyChecker struct {
	workflowservice.UnimplementedWorkflowServiceServer
}

func (keyChecker) DescribeNamespace(ctx context.Context, _ *workflowservice.DescribeNamespaceRequest) (*workflowservice.DescribeNamespaceResponse, error) {
	if given := metadata.ValueFromIncomingContext(ctx, "authorization"); !slices.Contains(given, "Bearer right-key") {
		return nil, status.Errorf(codes.Unauthenticated, "bad credentials %s", given)
	}
	return &workflowservice.DescribeNamespaceResponse{}, nil
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func serveKeyChecker(t *testing.T, options ...grpc.ServerOption) string {
	listener, server := listen(t), grpc.NewServer(options...)
	workflowservice.RegisterWorkflowServiceServer(server, keyChecker{})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

func TestClusterRunsWorkflowsAndGainsSearchAttributes(t *testing.T) {
	_, clusterDir := newCluster(t)
	own := connect(t, engine.Options{StateDir: clusterDir})
	assert.True(t, own.Local, "a project's own exported settings are local")
	_, err := own.Client.WorkflowService().RegisterNamespace(t.Context(), &workflowservice.RegisterNamespaceRequest{
		Namespace: "ops", WorkflowExecutionRetentionPeriod: durationpb.New(24 * time.Hour),
	})
	require.NoError(t, err)

	dir := t.TempDir()
	e := connect(t, engine.Options{StateDir: dir, Namespace: "ops"})
	assert.False(t, e.Local)
	assert.NoDirExists(t, filepath.Join(dir, "server"))
	require.True(t, e.EnsureSearchAttributes(t.Context()))
	defer serve(t, e, "q").Stop()
	runSteps(t, e, "q")

	assert.Empty(t, e.UILink("r1"))
	e = connect(t, engine.Options{StateDir: dir, Namespace: "ops", UIURL: "https://ui.example/"})
	assert.Equal(t, "https://ui.example/namespaces/ops/workflows/r1", e.UILink("r1"))
}

func TestClusterConnections(t *testing.T) {
	server, _ := newCluster(t)
	withKey := "TEMPORAL_ADDRESS=" + serveKeyChecker(t, grpc.Creds(credentials.NewTLS(&tls.Config{Certificates: server.TLS().Certificates})))
	plain := "TEMPORAL_ADDRESS=" + serveKeyChecker(t)
	silent, closed := listen(t), listen(t)
	require.NoError(t, closed.Close())
	const noCert, noKey, noCA = "TEMPORAL_TLS_CLIENT_CERT_PATH=", "TEMPORAL_TLS_CLIENT_KEY_PATH=", "TEMPORAL_TLS_SERVER_CA_CERT_PATH="

	for name, c := range map[string]struct {
		env  []string
		want string
	}{
		"API key":           {[]string{withKey, noCert, noKey, "TEMPORAL_API_KEY=right-key"}, ""},
		"wrong API key":     {[]string{withKey, noCert, noKey, "TEMPORAL_API_KEY=wrong-key"}, "TEMPORAL_API_KEY"},
		"unknown namespace": {[]string{"TEMPORAL_NAMESPACE=nope"}, `no namespace "nope"`},
		"untrusted server":  {[]string{noCA}, "not trusted"},
		"no client cert":    {[]string{noCert, noKey}, "TEMPORAL_TLS_CLIENT_CERT_PATH"},
		"no TLS":            {[]string{noCert, noKey, noCA}, "TEMPORAL_TLS=true"},
		"needless TLS":      {[]string{plain}, "does not use TLS"},
		"missing file":      {[]string{noCA + "/nope.pem"}, "/nope.pem"},
		"refused":           {[]string{"TEMPORAL_ADDRESS=" + closed.Addr().String()}, "cannot be reached"},
		"silent":            {[]string{"TEMPORAL_ADDRESS=" + silent.Addr().String()}, "cannot be reached"},
	} {
		t.Run(name, func(t *testing.T) {
			setenv(t, c.env...)
			options := engine.Options{StateDir: t.TempDir()}
			if c.want == "" {
				assert.False(t, connect(t, options).EnsureSearchAttributes(t.Context()), "the stand-in has none")
				return
			}
			_, err := engine.Connect(t.Context(), options)
			require.ErrorContains(t, err, c.want)
			assert.True(t, fault.Is(err, fault.Engine))
			assert.NotContains(t, err.Error(), "wrong-key")
		})
	}
}

func TestIsCluster(t *testing.T) {
	config := filepath.Join(t.TempDir(), "temporal.toml")
	profiles := "[profile.default]\naddress='a:1'\n[profile.prod]\naddress='b:1'\n[profile.bare]\nnamespace='x'\n"
	require.NoError(t, os.WriteFile(config, []byte(profiles), 0o600))
	t.Setenv("TEMPORAL_CONFIG_FILE", config)
	for name, c := range map[string]struct {
		flag, env, err string
		want           bool
	}{
		"default profile alone":   {env: "TEMPORAL_ADDRESS="},
		"flag":                    {flag: "c:1", env: "TEMPORAL_ADDRESS=", want: true},
		"variable":                {env: "TEMPORAL_ADDRESS=c", want: true},
		"profile":                 {env: "TEMPORAL_PROFILE=prod", want: true},
		"profile without address": {env: "TEMPORAL_PROFILE=bare"},
		"unknown profile":         {env: "TEMPORAL_PROFILE=nope", err: "nope"},
		"URL":                     {env: "TEMPORAL_ADDRESS=https://c:1", err: "HOST:PORT"},
	} {
		t.Run(name, func(t *testing.T) {
			setenv(t, c.env)
			got, err := engine.IsCluster(engine.Options{StateDir: t.TempDir(), Address: c.flag})
			if c.err != "" {
				require.ErrorContains(t, err, c.err)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, c.want, got)
		})
	}
}
