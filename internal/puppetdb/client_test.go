package puppetdb

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/testing/pdbtest"
)

const twoNodes = `[{"certname": "b", "z": 1, "a": 2.0}, {"certname": "a"}, {"certname": "b"}]`

var deactivate = Command{Name: "deactivate node", Version: 3, Payload: json.RawMessage(`{"certname":"a&b"}`)}

// home is the user's home and the project at once.
type home struct {
	Config
	t        *testing.T
	warnings []string
}

func newHome(t *testing.T, files map[string]string) *home {
	h := &home{t: t}
	h.ProjectDir, h.Warn = t.TempDir(), func(message string) { h.warnings = append(h.warnings, message) }
	t.Setenv("HOME", h.ProjectDir)
	for path, content := range files {
		path = filepath.Join(h.ProjectDir, path)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	}
	return h
}

func (h *home) try(settings string, args ...any) (*Client, error) {
	document, err := yamlfile.Parse("test", fmt.Appendf(nil, settings, args...), nil)
	require.NoError(h.t, err)
	h.Settings = document.Value.(data.Map)
	return New(h.Config)
}

func (h *home) client(settings string, args ...any) *Client {
	h.t.Helper()
	client, err := h.try(settings, args...)
	require.NoError(h.t, err)
	return client
}

func TestAQueryFailsOverAndStaysWithTheServerThatAnswers(t *testing.T) {
	h := newHome(t, nil)
	starting, cut := pdbtest.Start(t, pdbtest.Always(503, "maintenance")), pdbtest.Start(t, pdbtest.Always(0, ""))
	good := pdbtest.Start(t, pdbtest.Always(200, twoNodes))
	client := h.client("server_urls: [%q, %q, %q, %q]", pdbtest.Down, starting.URL, cut.URL, good.URL+"/behind/")

	names, err := client.Certnames(t.Context(), `nodes { certname ~ "<" }`)
	require.NoError(t, err)
	assert.Equal(t, []string{"b", "a"}, names)
	rows, err := client.Query(t.Context(), []any{"from", "nodes"})
	require.NoError(t, err)
	assert.Contains(t, string(rows[0]), `"z": 1, "a": 2.0`)

	assert.Len(t, starting.Requests(), 1)
	require.Len(t, good.Requests(), 2)
	assert.Equal(t, "/behind/pdb/query/v4", good.Requests()[0].URI)
	assert.JSONEq(t, `{"query": "nodes { certname ~ \"<\" }"}`, good.Requests()[0].Body)
	require.Len(t, h.warnings, 1)
	assert.Contains(t, h.warnings[0], "503 Service Unavailable: maintenance")
}

func TestAnswersThatAreNoUse(t *testing.T) {
	h := newHome(t, nil)
	spare := pdbtest.Start(t, pdbtest.Always(200, twoNodes))
	for message, answer := range map[string]pdbtest.Answer{
		"refused the query: PQL parse error": pdbtest.Always(400, "PQL parse error"),
		"not a list of results":              pdbtest.Always(200, "<html>"),
		"It was: null":                       pdbtest.Always(200, "null"),
		"no certname, only: count":           pdbtest.Always(200, `[{"certname": "a"}, {"count": 2}]`),
	} {
		_, err := h.client("server_urls: [%q, %q]", pdbtest.Start(t, answer).URL, spare.URL).Certnames(t.Context(), "q")
		assert.ErrorContains(t, err, message)
		assert.True(t, fault.Is(err, KindError))
	}
	assert.Empty(t, spare.Requests())
}

func TestASilentServerIsGivenUp(t *testing.T) {
	silent := pdbtest.Start(t, func(pdbtest.Request) (int, string) {
		<-t.Context().Done()
		return 0, ""
	})
	_, err := newHome(t, nil).client("{server_urls: %q, read_timeout: 1}", silent.URL).Query(t.Context(), "q")
	assert.ErrorContains(t, err, "it timed out")
}

func TestManyNodesAreAskedAboutInParts(t *testing.T) {
	server := pdbtest.Start(t, pdbtest.Always(200, `[{"certname": "a", "facts": {"os": 1}}]`))
	client := newHome(t, nil).client("server_urls: %q", server.URL)
	nodes, err := client.Facts(t.Context(), nil)
	require.NoError(t, err)
	assert.Equal(t, []Node{}, nodes)

	names := []string{"n0"}
	for i := range namesPerQuery + 1 {
		names = append(names, fmt.Sprint("n", i))
	}
	nodes, err = client.Facts(t.Context(), names)
	require.NoError(t, err)
	assert.Len(t, nodes, 2)
	assert.Equal(t, "/pdb/query/v4/inventory", server.Requests()[1].URI)
	assert.JSONEq(t, `{"query": ["and", ["in", "certname", ["array", ["n99"]]]]}`, server.Requests()[1].Body)
}

func TestACommandIsNeverSentTwice(t *testing.T) {
	h := newHome(t, nil)
	spare := pdbtest.Start(t, pdbtest.Always(200, `{"uuid": "u1"}`))
	for status, kind := range map[int]fault.Kind{
		0: fault.OutcomeUnknown, 200: fault.OutcomeUnknown, 504: fault.OutcomeUnknown, 307: KindError, 400: KindError, 503: KindError,
	} {
		first := pdbtest.Start(t, pdbtest.Always(status, "no"))
		_, err := h.client("server_urls: [%q, %q]", first.URL, spare.URL).Send(t.Context(), deactivate)
		assert.True(t, fault.Is(err, kind), "%d: %v", status, err)
		assert.Len(t, first.Requests(), 1)
	}
	client := h.client("server_urls: [%q, %q]", pdbtest.Down, spare.URL)
	_, err := client.Send(t.Context(), Command{Name: "deactivate node", Payload: json.RawMessage("{}")})
	assert.True(t, fault.Is(err, kindCommand))
	assert.Empty(t, spare.Requests())

	// An error would have the call made again.
	ended, end := context.WithCancel(t.Context())
	end()
	outcome, err := Call{Command: &deactivate}.Perform(ended, func(context.Context, string) (*Client, error) { return client, nil })
	require.NoError(t, err)
	assert.Equal(t, Outcome{Value: "u1"}, outcome)
	require.Len(t, spare.Requests(), 1)
	assert.Equal(t, "/pdb/cmd/v1?certname=a%26b&command=deactivate+node&version=3", spare.Requests()[0].URI)
}

func TestCredentialsAreSentAndNeverShown(t *testing.T) {
	h := newHome(t, map[string]string{".puppetlabs/token": "usual-secret\n", "own": "\uFEFFown-secret\r\n"})
	echo := pdbtest.Start(t, func(asked pdbtest.Request) (int, string) {
		return 403, fmt.Sprint(asked.Header, strings.TrimPrefix(asked.Header.Get("Authorization"), "Bearer "))
	})
	for settings, token := range map[string]string{
		"": "usual-secret", "token: own": "own-secret", "token: ~/own": "own-secret", "token: null": "",
		"headers: {Authorization: Bearer header-secret, x-authentication: other-secret}": "other-secret",
	} {
		withPassword := strings.Replace(pdbtest.Down, "//", "//user:url-secret@", 1)
		_, err := h.client("{server_urls: [%q, %q], %s}", withPassword, echo.URL, settings).Query(t.Context(), "q")
		require.ErrorContains(t, err, "403 Forbidden")
		assert.NotContains(t, err.Error(), "secret")
		assert.Equal(t, token, echo.Requests()[len(echo.Requests())-1].Header.Get("X-Authentication"), settings)
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	h := newHome(t, map[string]string{"junk": "junk"})
	h.Instance = "east"
	for settings, message := range map[string]string{
		"server_urls: null":                        "puppetdb-instances.east.server_urls is missing",
		"server_urls: 'user:secret@pdb'":           "server_urls holds something other than a URL",
		"server_urls: *url, token: secret":         "token must be the path",
		"server_urls: *url, cacert: absent":        "cacert names a file that cannot be used",
		"server_urls: *url, cacert: junk":          "holds no certificate",
		"server_urls: *url, cert: junk":            "and key go together",
		"cert: junk, key: junk, server_urls: *url": "are not a certificate",
		"server_urls: *url, read_timeout: 0":       "read_timeout must be from 1",
	} {
		_, err := h.try("{spare: &url %q, %s}", pdbtest.Down, settings)
		require.ErrorContains(t, err, message)
		assert.NotContains(t, err.Error(), "secret")
	}
	assert.Contains(t, h.warnings[0], "unknown key puppetdb-instances.east.spare")
	assert.Equal(t, "https://localhost:8081", h.client("server_urls: https://localhost").servers[0].String())
}

func TestTheClientToolsFileServesTheUnnamedInstance(t *testing.T) {
	const path = ".puppetlabs/client-tools/puppetdb.conf"
	h := newHome(t, map[string]string{path: "\uFEFF" + `{"puppetdb": {"server_urls": "https://localhost:1", "token-file": "x"}}` + "\r\n"})
	assert.Equal(t, "https://localhost:1", h.client("{}").servers[0].String())
	assert.Equal(t, "https://localhost:2", h.client("server_urls: https://localhost:2").servers[0].String())
	assert.Empty(t, h.warnings)
	h.Instance = "east"
	_, err := h.try("{}")
	assert.ErrorContains(t, err, "is missing")

	h = newHome(t, map[string]string{path: "{\n,"})
	h.client("server_urls: https://localhost:2")
	assert.Contains(t, h.warnings[0], "line 2")
}

func TestBothSidesCheckCertificates(t *testing.T) {
	ours, theirs := pdbtest.NewAuthority(t), pdbtest.NewAuthority(t)
	me := ours.Issue(t, "me")
	h := newHome(t, map[string]string{"ca": ours.Cert, "cert": me.Cert, "key": me.Key, ".puppetlabs/token": "secret"})
	serve := func(as pdbtest.Identity) (*pdbtest.Server, string) {
		server := pdbtest.New(t, pdbtest.Always(200, "[]"))
		pair, err := tls.X509KeyPair([]byte(as.Cert), []byte(as.Key))
		require.NoError(t, err)
		server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool()}
		server.TLS.ClientCAs.AppendCertsFromPEM([]byte(ours.Cert))
		server.StartTLS()
		return server, strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
	}
	for name, test := range map[string]struct {
		server  pdbtest.Identity
		trusted bool
	}{
		"by its alternative name":         {ours.Issue(t, "pdb", "localhost"), true},
		"by its subject alone":            {ours.Issue(t, "localhost"), true},
		"another host":                    {ours.Issue(t, "pdb"), false},
		"a subject that its names belie":  {ours.Issue(t, "localhost", "pdb"), false},
		"another authority":               {theirs.Issue(t, "localhost", "localhost"), false},
		"another authority, by a subject": {theirs.Issue(t, "localhost"), false},
	} {
		server, address := serve(test.server)
		_, err := h.client("{server_urls: %q, cacert: ca, cert: cert, key: key}", address).Query(t.Context(), "q")
		if !test.trusted {
			assert.ErrorContains(t, err, "x509", name)
			continue
		}
		require.NoError(t, err, name)
		assert.Empty(t, server.Requests()[0].Header.Get("X-Authentication"), "a certificate takes the token's place")
		_, err = h.client("{server_urls: %q, cacert: ca}", address).Query(t.Context(), "q")
		assert.Error(t, err)
		_, err = h.client("{server_urls: %q, cert: cert, key: key}", address).Query(t.Context(), "q")
		assert.ErrorContains(t, err, "x509")
	}
}
