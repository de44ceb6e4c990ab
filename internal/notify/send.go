package notify

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/rivet/rivet/internal/bolt/project"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/version"
)

// Miss is an attempt that failed.
type Miss struct {
	// Reason is in Rivet's own words, so it may be stored and logged.
	Reason string
	// Said is what a user's program printed. It is only for whoever tries the receiver by hand.
	Said string
	// refused says that the receiver is there, and may take another event.
	refused bool
}

func (c *Courier) send(ctx context.Context, receiver site.Receiver, id string, body []byte) (miss *Miss) {
	ctx, stop := context.WithTimeout(ctx, c.timeout())
	defer stop()
	if receiver.Command != nil {
		miss = c.execute(ctx, receiver.Command, body)
	} else {
		miss = c.post(ctx, receiver, id, body)
	}
	if miss != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return &Miss{Reason: fmt.Sprintf("It took longer than %s.", c.timeout())}
	}
	return miss
}

func (c *Courier) execute(ctx context.Context, command []string, body []byte) *Miss {
	work := job.Job{Argv: command, Dir: c.Site.Project.Dir, Stdin: append(bytes.Clone(body), '\n')}
	outcome, err := job.RunHere(ctx, work, job.MaxOutput, ownKeys()...)
	switch {
	case err != nil:
		return &Miss{Reason: fmt.Sprintf("The command could not run: %v.", err)}
	case outcome.ExitCode != 0:
		return &Miss{Reason: fmt.Sprintf("The command ended with exit code %d.", outcome.ExitCode), Said: string(outcome.Stderr), refused: true}
	}
	return nil
}

// ownKeys names the variables that would let a command into the store, Temporal or the Web UI.
func ownKeys() (names []string) {
	for _, setting := range os.Environ() {
		name, _, _ := strings.Cut(setting, "=")
		if strings.HasPrefix(name, "TEMPORAL_") || strings.HasPrefix(name, "RIVET_STORE_") ||
			(strings.HasPrefix(name, "RIVET_") && (strings.HasSuffix(name, "_KEY") || strings.HasSuffix(name, "_TOKEN"))) {
			names = append(names, name)
		}
	}
	return names
}

// A redirect would drop the body, and the page at its end would pass for a delivery.
var webClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func (c *Courier) post(ctx context.Context, receiver site.Receiver, id string, body []byte) *Miss {
	address, secret, miss := c.resolve(ctx, receiver)
	if miss != nil {
		return miss
	}
	response, err := postSigned(ctx, address, secret, id, body)
	if err != nil {
		return &Miss{Reason: "The webhook could not be reached: " + withoutAddress(err) + "."}
	}
	defer response.Body.Close()
	if status := response.StatusCode; status < http.StatusOK || status >= http.StatusMultipleChoices {
		return &Miss{Reason: fmt.Sprintf("The webhook answered with the status %d.", status), refused: status != http.StatusTooManyRequests}
	}
	return nil
}

func postSigned(ctx context.Context, address, secret, id string, body []byte) (*http.Response, error) {
	signer, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	signature, err := signer.Sign(id, now, body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "Rivet/"+version.String())
	request.Header.Set(standardwebhooks.HeaderWebhookID, id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return webClient.Do(request)
}

// withoutAddress stands in for the text of an error, which quotes the URL or its host. Some
// services put the secret in the host's name.
func withoutAddress(err error) string {
	if errors.As(err, new(*net.DNSError)) {
		return "the name of its host does not resolve"
	} else if errors.As(err, new(*tls.CertificateVerificationError)) {
		return "its certificate is not trusted"
	} else if errno, known := errors.AsType[syscall.Errno](err); known {
		return errno.Error()
	}
	return "it gave no HTTP answer"
}

// resolve asks the plugins anew for each attempt, so that their answers are never stored.
func (c *Courier) resolve(ctx context.Context, receiver site.Receiver) (address, secret string, miss *Miss) {
	if address, miss = c.ask(ctx, receiver.Webhook); miss != nil {
		return "", "", miss
	}
	var err error
	if receiver.Secret == nil {
		secret, err = c.Secret(ctx)
	} else if secret, miss = c.ask(ctx, receiver.Secret); miss != nil {
		return "", "", miss
	}
	receiver.Webhook, receiver.Secret = address, secret
	if err = cmp.Or(err, receiver.CheckValues()); err != nil {
		return "", "", &Miss{Reason: err.Error()}
	}
	return address, secret, nil
}

// ask returns a setting's text, less the newline with which a file or a program gives it.
func (c *Courier) ask(ctx context.Context, setting any) (string, *Miss) {
	if reference, isMap := setting.(data.Map); isMap {
		var err error
		// Another plugin's error may quote what it has read.
		if setting, err = c.askPlugin(ctx, reference); fault.Is(err, fault.Validation) && reference["_plugin"] == "env_var" {
			return "", &Miss{Reason: err.Error()}
		} else if err != nil {
			return "", &Miss{Reason: "A plugin failed to give the URL or the secret. `starter notify test` has its error.", Said: err.Error()}
		}
	}
	text, _ := setting.(string)
	return strings.TrimSpace(text), nil
}

func (c *Courier) askPlugin(ctx context.Context, reference data.Map) (any, error) {
	current, err := project.Open(c.Site.Project.Dir, nil)
	if err != nil {
		return nil, err
	}
	current.PluginCacheTTL = 0 // The cache is not encrypted.
	content, err := site.Read(current, site.Reading{PluginCache: c.Site.PluginCache()})
	if err != nil {
		return nil, err
	}
	return content.Plugins.Resolve(ctx, reference)
}

// Secret signs the events of the project's webhooks that have none of their own. It is made on
// first need and kept in the store, so that every worker has the same.
func (c *Courier) Secret(ctx context.Context) (string, error) {
	key := make([]byte, 32)
	rand.Read(key)
	key, err := c.Store.AddBlob(ctx, store.OfProject(c.Site.Name), "webhook secret", key)
	return site.SecretPrefix + base64.StdEncoding.EncodeToString(key), err
}

// Check finds what would keep a receiver from being tried in this environment, and sends nothing.
func (c *Courier) Check(ctx context.Context, receiver site.Receiver) *Miss {
	if receiver.Command == nil {
		ctx, stop := context.WithTimeout(ctx, c.timeout())
		defer stop()
		_, _, miss := c.resolve(ctx, receiver)
		return miss
	}
	program := receiver.Command[0]
	if strings.Contains(program, "/") && !filepath.IsAbs(program) {
		program = filepath.Join(c.Site.Project.Dir, program)
	}
	if _, err := exec.LookPath(program); err != nil {
		return &Miss{Reason: fmt.Sprintf("The command cannot run: %v.", err)}
	}
	return nil
}

// Try sends one event that belongs to no run, and is not stored.
func (c *Courier) Try(ctx context.Context, receiver site.Receiver) *Miss {
	event := Event{
		ID: "evt_" + store.NewRequestID(), Event: "test", Timestamp: time.Now().UTC(), Project: c.Site.Name,
		Text: "This is a test of the notifications of the project " + literal(c.Site.Name) + ".", FailedHosts: []string{}, DriftedHosts: []string{},
	}
	return c.send(ctx, receiver, event.ID, event.encode())
}
