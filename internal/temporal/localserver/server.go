// Package localserver finds, starts and stops a project's own Temporal server.
//
// The server is this same executable, run again in the background: a program that calls Ensure
// must call daemon.RunIfRequested first thing in main, or name another with ServeFrom.
package localserver

import (
	"crypto/tls"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/temporal/localserver/internal/home"
	"github.com/rivet/rivet/internal/wire"
)

// Namespace is the local server's one namespace.
const Namespace = "default"

// PollInterval is the longest that the local server keeps a worker's poll waiting, so a live
// worker is heard from at least this often.
const PollInterval = 4 * time.Second

// The files of a state directory that a backup of its server needs.
const (
	DatabaseFile = home.Name + "/" + home.Database
	FormatFile   = home.Name + "/" + home.Format
)

const certificateVariable = "TEMPORAL_TLS_CLIENT_CERT_PATH"

// SearchAttributes names the keyword attributes that runs are filtered by.
func SearchAttributes() []string {
	return []string{wire.AttributeProject, wire.AttributeOutcome, wire.AttributeCommand}
}

// Server is a running local server.
type Server struct {
	PID       int
	Address   string
	Namespace string
	StartedAt time.Time

	dir    home.Dir
	record home.Record
	tls    *tls.Config
	lease  *flock.Flock
	// idle is passed on to a successor.
	idle time.Duration
}

// Find returns the state directory's running server, without starting one or keeping it up.
func Find(stateDir string) (*Server, bool, error) {
	dir, err := home.In(stateDir)
	if err != nil {
		return nil, false, failure("find", err)
	}
	server, running, err := find(dir)
	return server, running, failure("find", err)
}

func find(dir home.Dir) (*Server, bool, error) {
	record, live, err := dir.Read()
	if err != nil || !live {
		return nil, false, err
	}
	identity, err := dir.TLS()
	if err != nil {
		return nil, false, err
	}
	return &Server{
		PID: record.PID, Address: home.Address(record.Port), Namespace: Namespace, StartedAt: record.StartedAt,
		dir: dir, record: record, tls: identity,
	}, true, nil
}

// Release lets the server exit once it is idle. It is harmless to repeat, or after Find.
func (s *Server) Release() {
	if s.lease == nil {
		return
	}
	// At worst these failures move the idle exit a little.
	_ = os.Chtimes(s.dir.Lease(), time.Time{}, time.Now())
	_ = s.lease.Unlock()
}

// TLS returns the settings that admit a client. They stay valid across restarts.
func (s *Server) TLS() *tls.Config { return s.tls.Clone() }

// LogPath names the server's log.
func (s *Server) LogPath() string { return s.dir.Log() }

// UILink returns a link that signs the browser in and lands on path, which is already escaped
// and may have a query. Whoever has the link can use the Web UI.
func (s *Server) UILink(path string) string {
	separator := "?"
	if strings.Contains(path, "?") {
		separator = "&"
	}
	return "http://" + home.Address(s.record.UIPort) + "/" + strings.TrimPrefix(path, "/") +
		separator + url.Values{home.TokenParameter: {s.record.UIToken}}.Encode()
}

// WithoutToken returns a link that is safe in a log. It serves a browser that has signed in before.
func WithoutToken(link string) string {
	page, _, _ := strings.Cut(link, home.TokenParameter+"=")
	return strings.TrimRight(page, "?&")
}

// IdentityFile names the file that admits clients to a state directory's server. A server that
// is made anew has another.
func IdentityFile(stateDir string) string {
	dir, _ := home.In(stateDir) // It fails only for a relative path, without a working directory.
	return dir.Identity()
}

// Env returns the NAME=value settings that point the temporal CLI at this server.
func (s *Server) Env() []string {
	return []string{
		"TEMPORAL_ADDRESS=" + s.Address,
		"TEMPORAL_NAMESPACE=" + s.Namespace,
		certificateVariable + "=" + s.dir.Identity(),
		"TEMPORAL_TLS_CLIENT_KEY_PATH=" + s.dir.Identity(),
		"TEMPORAL_TLS_SERVER_CA_CERT_PATH=" + s.dir.Identity(),
	}
}

// Exported reports whether address and this process's environment came from Env for this state
// directory. The port is not compared, since it may have changed in a restart.
func Exported(stateDir, address string) bool {
	host, _, _ := net.SplitHostPort(address)
	dir, err := home.In(stateDir)
	return err == nil && host == home.Host && os.Getenv(certificateVariable) == dir.Identity()
}

func failure(verb string, err error) error {
	if err == nil {
		return nil
	}
	return fault.New(fault.Engine, "Could not %s the local Temporal server: %v", verb, err)
}
