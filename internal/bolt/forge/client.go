// Package forge asks the Puppet Forge, or a mirror of it, for modules.
package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/version"
)

// The kinds of error that this package raises.
const (
	Unreachable fault.Kind = "bolt/http-connect-error"
	NotFound    fault.Kind = "rivet/module-not-found"
	Failed      fault.Kind = "rivet/forge-error"
)

const (
	publicURL = "https://forgeapi.puppet.com"
	// SideBySide is how many requests a caller should have open at once.
	SideBySide = 8

	maxTries = 5
	// maxRetryAfter is the longest that a server may put a request off.
	maxRetryAfter = 2 * time.Minute
)

// Config says which Forge to ask, and how.
type Config struct {
	// URL is empty for the public Forge. Proxy is nil for the environment's.
	URL, Proxy *url.URL
	// Token gives the Authorization header. It is called once, and only if a request is made.
	Token func() (string, error)
	// CacheDir keeps the archives.
	CacheDir string
}

// Client remembers what it was told, so make one for each command. It is safe for concurrent use.
type Client struct {
	// base has no user or password, so that it can be shown.
	base          *url.URL
	authorization func() (string, error)
	cacheDir      string
	transport     *http.Transport
	// firstPause precedes the second try of a request, and patience is how long a server may be silent.
	firstPause, patience time.Duration

	mutex sync.Mutex
	lists map[string][]Release
}

// apiKey is a key of the public Forge, which users paste without its scheme.
var apiKey = regexp.MustCompile(`^[0-9a-f]{64}$`)

// New makes no request.
func New(config Config) *Client {
	base, _ := url.Parse(publicURL)
	if config.URL != nil {
		*base = *config.URL
	}
	user := base.User
	base.User, base.RawQuery, base.Path, base.RawPath = nil, "", strings.TrimRight(base.Path, "/"), ""

	c := &Client{base: base, cacheDir: config.CacheDir, firstPause: 250 * time.Millisecond, patience: time.Minute, lists: map[string][]Release{}}
	c.transport = &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: 15 * time.Second}).DialContext, MaxIdleConnsPerHost: SideBySide,
	}
	if config.Proxy != nil {
		c.transport.Proxy = http.ProxyURL(config.Proxy)
	}
	c.authorization = sync.OnceValues(func() (token string, err error) {
		if config.Token != nil {
			token, err = config.Token()
		} else if user != nil {
			password, _ := user.Password()
			basic := http.Request{Header: http.Header{}}
			basic.SetBasicAuth(user.Username(), password)
			token = basic.Header.Get("Authorization")
		}
		if token = strings.TrimSpace(token); apiKey.MatchString(token) {
			token = "Bearer " + token
		}
		return token, err
	})
	return c
}

// Close ends the connections that are being kept.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// String names the Forge in messages.
func (c *Client) String() string { return "the Forge at " + c.base.String() }

// authorizing adds the token hop by hop, so that no redirect or link takes it elsewhere. Go alone
// would let it go to a subdomain, another port or plain HTTP.
type authorizing struct {
	*Client
	token string
}

func (a authorizing) RoundTrip(request *http.Request) (*http.Response, error) {
	if a.token != "" && origin(request.URL) == origin(a.base) {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", a.token)
	}
	return a.transport.RoundTrip(request)
}

func origin(address *url.URL) [3]string {
	usualPort := map[string]string{"http": "80", "https": "443"}[address.Scheme]
	return [3]string{address.Scheme, strings.ToLower(address.Hostname()), cmp.Or(address.Port(), usualPort)}
}

// locate follows a link of the API's. A mirror below a path gives them with that path or without.
func (c *Client) locate(link string) string {
	if strings.HasPrefix(link, "/v3/") {
		return c.base.String() + link
	}
	if address, err := c.base.JoinPath("/").Parse(link); err == nil {
		return address.String()
	}
	return link
}

// get gives an answer's body to take, again and again until it arrives whole. A fault from take ends that.
func (c *Client) get(ctx context.Context, link, what string, take func(io.Reader) error) error {
	token, err := c.authorization()
	if err != nil {
		return err
	}
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.Multiplier = c.firstPause, 2
	var last error
	_, err = backoff.Retry(ctx, func() (struct{}, error) {
		var wait time.Duration
		switch wait, last = c.try(ctx, c.locate(link), token, what, take); {
		case !fault.IsTransient(last) || wait > maxRetryAfter:
			return struct{}{}, backoff.Permanent(last)
		case wait > 0:
			return struct{}{}, &backoff.RetryAfterError{Duration: wait}
		}
		return struct{}{}, last
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(maxTries))
	if err == nil || ctx.Err() != nil {
		return fault.CauseOr(ctx, err)
	}
	// A server's own words, such as where it redirects to, may repeat the token.
	problem := fault.From(last)
	if words := strings.Fields(token); len(words) > 0 {
		problem.Msg = strings.ReplaceAll(problem.Msg, words[len(words)-1], "[token]")
	}
	return problem
}

var errSilent = errors.New("it stopped answering")

// try makes one request, and says how long the server wants to be left alone.
func (c *Client) try(ctx context.Context, address, token, what string, take func(io.Reader) error) (time.Duration, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(c.patience, func() { cancel(errSilent) })
	defer watchdog.Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return 0, fault.New(Failed, "Could not get %s: %s gave a link that is not a URL.", what, c)
	}
	request.Header.Set("User-Agent", "Rivet/"+version.String())
	request.Header.Set("Accept-Encoding", "identity") // Or Go would unzip an archive that a mirror labels as encoded.
	response, err := (&http.Client{Transport: authorizing{c, token}}).Do(request)
	if err != nil {
		return 0, c.unreachable(what, fault.CauseOr(ctx, err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return retryAfter(response.Header.Get("Retry-After")), c.refusal(what, response.StatusCode)
	}
	err = take(watched{response.Body, func() { watchdog.Reset(c.patience) }})
	if _, explained := errors.AsType[*fault.Error](err); err != nil && !explained {
		err = fault.New(Failed, "Could not get %s from %s: the answer was cut short: %v. Try again.", what, c, fault.CauseOr(ctx, err)).Retryable()
	}
	return 0, err
}

// watched reports each read.
type watched struct {
	io.Reader
	alive func()
}

func (w watched) Read(buffer []byte) (int, error) {
	defer w.alive()
	return w.Reader.Read(buffer)
}

func (c *Client) unreachable(what string, err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err // The URL may be a signed one.
	}
	problem := fault.New(Unreachable, "Could not get %s from %s: %v. Check the network, and baseurl and proxy under module-install.", what, c, err)
	// A connection that broke may hold next time. One that cannot be made would keep an offline user waiting.
	operation, _ := errors.AsType[*net.OpError](err)
	problem.Transient = errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		operation != nil && (operation.Op == "read" || operation.Op == "write")
	return problem
}

func (c *Client) refusal(what string, status int) error {
	said := fmt.Sprintf("Could not get %s: %s answered %d %s.", what, c, status, http.StatusText(status))
	switch {
	case status == http.StatusNotFound || status == http.StatusGone:
		return fault.New(NotFound, "%s Check the name and the version, and that a mirror has them.", said)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fault.New(Failed, "%s Check module-install.forge.authorization_token, which is the whole header, such as \"Bearer TOKEN\".", said)
	case status == http.StatusTooManyRequests || status == http.StatusRequestTimeout || status >= http.StatusInternalServerError:
		return fault.New(Failed, "%s Try again later.", said).Retryable()
	}
	return fault.New(Failed, "%s Check baseurl and proxy under module-install.", said)
}

// retryAfter is not positive if the header names no time to come.
func retryAfter(header string) time.Duration {
	if moment, err := http.ParseTime(header); err == nil {
		return time.Until(moment)
	}
	seconds, _ := strconv.ParseInt(header, 10, 32)
	return time.Duration(seconds) * time.Second
}
