package localserver_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func openFiles(pid int) (names []string) {
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, link := range links {
		if name, err := os.Readlink(link); err == nil {
			names = append(names, name)
		}
	}
	return names
}

// listening returns the addresses that a process accepts on, which must all be TCP on loopback.
func listening(t *testing.T, pid int) (addresses []string) {
	const tcpListen, udpUnconnected = "0A", "07"
	files := openFiles(pid)
	for table, state := range map[string]string{"tcp": tcpListen, "tcp6": tcpListen, "udp": udpUnconnected, "udp6": udpUnconnected} {
		rows, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/%s", pid, table))
		for row := range strings.Lines(string(rows)) {
			if fields := strings.Fields(row); fields[3] == state && slices.Contains(files, "socket:["+fields[9]+"]") {
				host, hexPort, _ := strings.Cut(fields[1], ":")
				assert.Equal(t, "tcp 0100007F", table+" "+host)
				port, _ := strconv.ParseUint(hexPort, 16, 16)
				addresses = append(addresses, fmt.Sprint("127.0.0.1:", port))
			}
		}
	}
	return addresses
}

// asNobody runs a command as a second Unix user.
func asNobody(t *testing.T, argv ...string) (string, error) {
	command := exec.CommandContext(t.Context(), "sudo", append([]string{"-n", "-u", "nobody"}, argv...)...)
	command.Dir = "/"
	output, err := command.CombinedOutput()
	return string(output), err
}

// greet returns nil if a gRPC server lets the client in, which it shows by speaking first.
func greet(address string, settings *tls.Config) error {
	settings.NextProtos = []string{"h2"}
	conn, err := tls.Dial("tcp", address, settings)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = conn.Read(make([]byte, 1))
	return err
}

func TestEveryPortAdmitsOnlyTheOwner(t *testing.T) {
	dir := newStateDir(t)
	server, other := ensure(t, dir), ensure(t, newStateDir(t))
	for parent := filepath.Dir(dir); parent != filepath.Clean(os.TempDir()); parent = filepath.Dir(parent) {
		require.NoError(t, os.Chmod(parent, 0o755))
	}
	output, err := asNobody(t, "cat", filepath.Join(dir, "server", "identity.pem"))
	require.Error(t, err)
	assert.Contains(t, output, "Permission denied")

	// Frontend, history, matching, the UI, and the worker service, which comes last.
	const ports = 5
	require.Eventually(t, func() bool { return len(listening(t, server.PID)) >= ports }, patience, pause)
	addresses := listening(t, server.PID)
	assert.Len(t, addresses, ports)
	for _, address := range addresses {
		if strings.HasPrefix(server.UILink("/"), "http://"+address+"/") {
			output, _ := asNobody(t, "curl", "-si", "--noproxy", "*", "http://"+address+"/api/v1/namespaces")
			assert.Contains(t, output, "401 Unauthorized")
			continue
		}
		require.NoError(t, greet(address, server.TLS()))
		stranger := server.TLS()
		stranger.Certificates = nil
		require.ErrorContains(t, greet(address, stranger), "certificate required")
		stranger.Certificates = other.TLS().Certificates
		require.ErrorContains(t, greet(address, stranger), "remote error: tls:")

		for _, scheme := range []string{"http://", "https://"} {
			output, err := asNobody(t, "curl", "-sSk", "--noproxy", "*", "--http2-prior-knowledge", scheme+address)
			require.Error(t, err)
			assert.Contains(t, output, "curl: (")
		}
	}
}

func TestUIGuard(t *testing.T) {
	server := ensure(t, newStateDir(t))
	link, err := url.Parse(server.UILink("/namespaces/default/workflows?query=a"))
	require.NoError(t, err)
	send := func(path string, header map[string]string) (int, http.Header) {
		request, err := http.NewRequest(http.MethodGet, "http://"+link.Host+path, nil)
		require.NoError(t, err)
		for name, value := range header {
			request.Header.Set(name, value)
		}
		request.Host = header["Host"]
		response, err := http.DefaultTransport.RoundTrip(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		return response.StatusCode, response.Header
	}

	code, header := send(link.RequestURI(), nil)
	require.Equal(t, http.StatusSeeOther, code)
	assert.Equal(t, "/namespaces/default/workflows?query=a", header.Get("Location"))
	issued, err := http.ParseSetCookie(header.Get("Set-Cookie"))
	require.NoError(t, err)
	assert.True(t, issued.HttpOnly)
	assert.Equal(t, http.SameSiteLaxMode, issued.SameSite)
	_, header = send("//elsewhere.example/?"+link.RawQuery, nil)
	assert.Equal(t, "/elsewhere.example/?query=a", header.Get("Location"))

	cookie := issued.Name + "=" + issued.Value
	for want, headers := range map[int][]map[string]string{
		http.StatusOK:           {{"Cookie": cookie}, {"Cookie": cookie, "Host": "localhost:8080", "Origin": "http://localhost:8080"}},
		http.StatusUnauthorized: {{}, {"Cookie": issued.Name + "="}, {"Cookie": cookie + "x"}},
		http.StatusForbidden: {
			{"Cookie": cookie, "Host": "elsewhere.example"},
			{"Cookie": cookie, "Origin": "http://elsewhere.example"},
			{"Cookie": cookie, "Origin": "http://127.0.0.1:1"},
			{"Cookie": cookie, "Origin": "null"},
		},
	} {
		for _, header := range headers {
			code, _ := send("/api/v1/namespaces", header)
			assert.Equal(t, want, code, header)
		}
	}
}

func TestServerInheritsNothing(t *testing.T) {
	t.Setenv("CLOUD_SECRET", "canary")
	// Unlike os.Pipe, this leaks across exec, as a shell's redirection does.
	var pipe [2]int
	require.NoError(t, syscall.Pipe(pipe[:]))
	reader := os.NewFile(uintptr(pipe[0]), "pipe")
	defer reader.Close()
	name, err := os.Readlink(fmt.Sprint("/proc/self/fd/", pipe[1]))
	require.NoError(t, err)

	server := ensure(t, newStateDir(t))
	require.NoError(t, syscall.Close(pipe[1]))
	require.NotContains(t, openFiles(server.PID), name)
	_, err = io.ReadAll(reader)
	require.NoError(t, err)
	environment, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", server.PID))
	require.NoError(t, err)
	assert.NotContains(t, string(environment), "canary")
}
