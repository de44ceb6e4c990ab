package engine

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"google.golang.org/grpc/codes"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/temporal/localserver"
)

const (
	clusterTimeout = 5 * time.Second
	defaultPort    = "7233"
)

// IsCluster reports whether --address, TEMPORAL_ADDRESS or TEMPORAL_PROFILE names a Temporal
// other than this project's local server.
func IsCluster(options Options) (bool, error) {
	profile, err := clusterProfile(options)
	return profile != nil, err
}

// clusterProfile returns nil for the local server. A default profile in Temporal's own config
// file is not enough to send a project's runs to a cluster.
func clusterProfile(options Options) (*envconfig.ClientConfigProfile, error) {
	address := cmp.Or(options.Address, os.Getenv("TEMPORAL_ADDRESS"))
	if address == "" && os.Getenv("TEMPORAL_PROFILE") == "" || localserver.Exported(options.StateDir, address) {
		return nil, nil
	}
	profile, err := envconfig.LoadClientConfigProfile(envconfig.LoadClientConfigProfileOptions{EnvLookup: nonEmptyEnv{}})
	if err != nil {
		return nil, fault.New(fault.Engine, "Could not load the Temporal settings: %v. Check TEMPORAL_PROFILE and %s.",
			err, cmp.Or(os.Getenv("TEMPORAL_CONFIG_FILE"), envconfig.DefaultConfigFilePath()))
	}
	if profile.Address = cmp.Or(address, profile.Address); profile.Address == "" {
		return nil, nil
	}
	if strings.HasPrefix(profile.Address, "http://") || strings.HasPrefix(profile.Address, "https://") {
		return nil, fault.New(fault.Usage, "The Temporal address must be HOST:PORT, not a URL. For TLS, set TEMPORAL_TLS=true.")
	}
	if !strings.Contains(profile.Address, ":") {
		profile.Address = net.JoinHostPort(profile.Address, defaultPort)
	}
	profile.Namespace = cmp.Or(options.Namespace, profile.Namespace, client.DefaultNamespace)
	return &profile, nil
}

// nonEmptyEnv takes an empty variable as unset. Compose files pass many of those, and an empty
// certificate path would otherwise turn TLS on.
type nonEmptyEnv struct{}

func (nonEmptyEnv) Environ() []string { return os.Environ() }

func (nonEmptyEnv) LookupEnv(name string) (string, bool) {
	value := os.Getenv(name)
	return value, value != ""
}

func connectCluster(ctx context.Context, options Options, profile *envconfig.ClientConfigProfile) (*Engine, error) {
	settings, err := profile.ToClientOptions(envconfig.ToClientOptionsRequest{})
	if err != nil {
		return nil, fault.New(fault.Engine, "Could not use the settings for Temporal at %s: %v. Check the TEMPORAL_TLS_* variables.", profile.Address, err)
	}
	// An eager client would retry until its deadline, and then report only the deadline.
	connection, err := client.NewLazyClient(options.complete(settings))
	if err != nil {
		return nil, explain(profile, err)
	}
	ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	described, err := connection.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: profile.Namespace})
	if err != nil {
		connection.Close()
		return nil, explain(profile, err)
	}
	identity := record.Temporal{Address: profile.Address, Namespace: profile.Namespace, NamespaceID: described.GetNamespaceInfo().GetId()}
	return &Engine{Client: connection, Namespace: profile.Namespace, Address: profile.Address, identity: identity, uiURL: options.UIURL}, nil
}

// explain words a failed first call. gRPC gives the cause of a failed handshake only as text.
func explain(profile *envconfig.ClientConfigProfile, err error) *fault.Error {
	if _, unknown := errors.AsType[*serviceerror.NamespaceNotFound](err); unknown {
		return fault.New(fault.Engine, "Temporal at %s has no namespace %q. Create it, or name another with TEMPORAL_NAMESPACE.",
			profile.Address, profile.Namespace)
	}
	cause, code := err.Error(), serviceerror.ToStatus(err).Code()
	if profile.APIKey != "" {
		cause = strings.ReplaceAll(cause, profile.APIKey, "[API key]")
	}
	describe := func(problem, remedy string) *fault.Error {
		return fault.New(fault.Engine, "Temporal at %s %s. %s. (%s)", profile.Address, problem, remedy, cause)
	}
	switch {
	case code == codes.Unauthenticated || code == codes.PermissionDenied:
		return describe("refused access to namespace "+profile.Namespace, "Check TEMPORAL_API_KEY or the client certificate, and TEMPORAL_NAMESPACE")
	case strings.Contains(cause, "x509:"):
		return describe("has a certificate that is not trusted", "Check TEMPORAL_TLS_SERVER_CA_CERT_PATH and TEMPORAL_TLS_SERVER_NAME")
	case strings.Contains(cause, "does not look like a TLS handshake"):
		return describe("does not use TLS", "Set TEMPORAL_TLS=false, or check the port")
	case containsAny(cause, "remote error: tls:", "server preface", "broken pipe", "connection reset", "handshake failed"):
		return describe("closed the connection", "If it needs TLS, set TEMPORAL_TLS=true; if it needs a client certificate, "+
			"check TEMPORAL_TLS_CLIENT_CERT_PATH and TEMPORAL_TLS_CLIENT_KEY_PATH").Retryable()
	default:
		return describe("cannot be reached", "Check that it is running, or leave out --address and TEMPORAL_ADDRESS to use the local server").Retryable()
	}
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
