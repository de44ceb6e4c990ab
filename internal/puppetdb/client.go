// Package puppetdb asks PuppetDB, with Bolt's settings. It is the one client of the command line,
// the inventory, plans and manifests.
package puppetdb

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"strings"
	"sync/atomic"

	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/wire"
)

// KindError is Bolt's kind for all that goes wrong with PuppetDB.
const KindError fault.Kind = "bolt/puppetdb-error"

const (
	maxAnswer = 256 << 20
	// maxExcerpt bounds what an error quotes of an answer.
	maxExcerpt = 1000
)

func failure(format string, args ...any) *fault.Error { return fault.New(KindError, format, args...) }

// Client reaches one instance. It is safe for concurrent use, and holds nothing that needs closing.
type Client struct {
	servers     []server
	credentials http.Header
	warn        yamlfile.Warn
	// preferred is the server that answered last.
	preferred atomic.Int64
}

type server struct {
	url  *url.URL
	http *http.Client
}

func (s server) String() string { return s.url.Scheme + "://" + s.url.Host + s.url.Path }

// New reads the files that the settings name. It makes no connection.
func New(config Config) (*Client, error) {
	config, err := config.complete()
	if err != nil {
		return nil, err
	}
	urls, err := config.serverURLs()
	if err != nil {
		return nil, err
	}
	secure, err := config.tls()
	if err != nil {
		return nil, err
	}
	c := &Client{warn: config.Warn}
	for _, address := range urls {
		c.servers = append(c.servers, server{address, config.httpClient(allowingCommonName(secure, address.Hostname()))})
	}
	if c.credentials, err = config.credentials(); err != nil {
		return nil, err
	}
	return c, nil
}

type request struct {
	path       string
	parameters url.Values
	body       []byte
}

// reply is what came of a request to one server.
type reply struct {
	status int
	body   []byte
	// problem says why there is no answer, or why it is a refusal. It is empty for a success.
	problem string
	// sent is false only if the server cannot have had the request.
	sent bool
}

// post tries the servers in turn, until one succeeds or its reply is final.
func (c *Client) post(ctx context.Context, asked request, final func(reply) bool) (reply, error) {
	var problems []string
	first := int(c.preferred.Load())
	for i := range c.servers {
		at := (first + i) % len(c.servers)
		got := c.exchange(ctx, c.servers[at], asked)
		switch {
		case len(got.body) > maxAnswer:
			return got, fault.New(fault.Limit, "PuppetDB's answer is larger than the limit of %d MiB. Ask for fewer nodes or fields.", maxAnswer>>20)
		case got.problem == "" || final(got):
			if c.preferred.Swap(int64(at)) != int64(at) && problems != nil {
				c.warn.Printf("Using the PuppetDB at %s, because %s.", c.servers[at], strings.Join(problems, "; "))
			}
			return got, nil
		case ctx.Err() != nil:
			return got, context.Cause(ctx)
		}
		problems = append(problems, got.problem)
	}
	return reply{}, failure("Could not use PuppetDB: %s. Check that it runs, and its settings.", strings.Join(problems, "; "))
}

func (c *Client) exchange(ctx context.Context, to server, asked request) (got reply) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	address := to.url.JoinPath(asked.path)
	address.RawQuery = asked.parameters.Encode()

	var response *http.Response
	sending, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(asked.body))
	if err == nil {
		sending.Header.Set("Content-Type", "application/json")
		maps.Copy(sending.Header, c.credentials)
		response, err = to.http.Do(sending)
	}
	if err == nil {
		defer response.Body.Close()
		got.body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	}
	if got.sent = connected.Load() && !refusesCertificate(err); err != nil {
		got.problem = fmt.Sprintf("%s gave no answer (%s)", to, c.excerpt(causeOf(err)))
	} else if got.status = response.StatusCode; got.status != http.StatusOK {
		got.problem = strings.TrimSuffix(fmt.Sprintf("%s answered %d %s: %s", to, got.status, http.StatusText(got.status), c.excerpt(string(got.body))), ": ")
	}
	return got
}

// refusesCertificate recognises the alert that in TLS 1.3 comes only after the handshake seems to be
// over. Any other alert may follow the reading of the request.
func refusesCertificate(err error) bool {
	failed, is := errors.AsType[*net.OpError](err)
	return is && failed.Op == "remote error" && strings.Contains(failed.Err.Error(), "certificate")
}

func causeOf(err error) string {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return "it timed out"
	}
	if withURL, is := errors.AsType[*url.Error](err); is {
		err = withURL.Err
	}
	return err.Error()
}

// excerpt hides the credentials, since a proxy's error page may repeat the request.
func (c *Client) excerpt(text string) string {
	const shortest = 4
	for _, values := range c.credentials {
		// "Bearer SECRET" may be quoted without its first word.
		for word := range strings.FieldsSeq(values[0]) {
			if len(word) >= shortest {
				text = strings.ReplaceAll(text, word, "[redacted]")
			}
		}
	}
	return wire.Shorten(strings.TrimRight(strings.TrimSpace(text), "."), maxExcerpt)
}
