// Package pdbtest has a stand-in for PuppetDB, for faults and for counting requests, and an
// authority that signs certificates for it or for a real one.
package pdbtest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// Request is what a Server was sent.
type Request struct {
	// URI is the path with its parameters.
	URI    string
	Body   string
	Header http.Header
}

// Server listens on loopback until its test ends.
type Server struct {
	*httptest.Server

	mutex    sync.Mutex
	requests []Request
}

// Answer gives the status and body for a request. A status of zero drops the connection.
type Answer func(Request) (status int, body string)

// Always answers every request alike.
func Always(status int, body string) Answer {
	return func(Request) (int, string) { return status, body }
}

// New is Start for a caller that will set up TLS, and start it.
func New(t testing.TB, answer Answer) *Server {
	s := &Server{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		text, _ := io.ReadAll(r.Body) // A test sees a body that is cut short.
		asked := Request{URI: r.RequestURI, Body: string(text), Header: r.Header}
		s.mutex.Lock()
		s.requests = append(s.requests, asked)
		s.mutex.Unlock()
		status, body := answer(asked)
		if status == 0 {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(s.Close)
	return s
}

// Start serves plain HTTP.
func Start(t testing.TB, answer Answer) *Server {
	s := New(t, answer)
	s.Start()
	return s
}

// Down is a URL at which nothing listens.
const Down = "http://127.0.0.1:1"

// Requests returns those so far.
func (s *Server) Requests() []Request {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.requests)
}
