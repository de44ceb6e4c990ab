package terraform_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rivet/rivet/e2e/harness"
)

const overHTTP = "terraform {\n  backend \"http\" {}\n}\n"

// backend serves one state, with its lock, to Terraform's HTTP backend.
type backend struct {
	url         string
	state, lock atomic.Value
	refusals    atomic.Int32
	// Holding writes keeps Terraform waiting to save its state.
	writes sync.Mutex
	// Holding unlocks keeps it from ending.
	unlocks sync.Mutex
}

func newBackend(t testing.TB) *backend {
	b := &backend{}
	b.state.Store("")
	b.lock.Store("")
	server := httptest.NewServer(b)
	t.Cleanup(server.Close)
	b.url = server.URL
	return b
}

func (b *backend) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	switch request.Method {
	case http.MethodGet:
		_, _ = io.WriteString(w, b.state.Load().(string))
	case http.MethodPost:
		b.writes.Lock()
		defer b.writes.Unlock()
		b.state.Store(string(body))
	case "LOCK":
		if !b.lock.CompareAndSwap("", string(body)) {
			b.refusals.Add(1)
			w.WriteHeader(http.StatusLocked)
			_, _ = io.WriteString(w, b.lock.Load().(string))
		}
	case "UNLOCK":
		b.unlocks.Lock()
		defer b.unlocks.Unlock()
		b.lock.Store("")
	}
}

func (b *backend) flags(more ...string) []string {
	for _, name := range []string{"address", "lock_address", "unlock_address"} {
		more = append(more, "--backend-config", name+"="+b.url)
	}
	return more
}

func (b *backend) saved(t testing.TB) state { return parseState(t, b.state.Load().(string)) }

func TestHeldLock(t *testing.T) {
	const held = `{"ID": "lock-42", "Who": "alice@laptop", "Operation": "OperationTypeApply"}`
	withBoth(t, plain+overHTTP, func(p *project) {
		remote := newBackend(p)
		remote.lock.Store(held)

		problem := p.terraform("apply", remote.flags("--lock-timeout", "1s")...).Expect("failed").Item("localhost").Problem()
		assert.Contains(p, problem.Msg, "(lock ID lock-42)")
		assert.Equal(p, "alice@laptop", problem.Details["lock_holder"], problem.Msg)
		assert.Equal(p, held, remote.lock.Load(), "the lock is never forced")

		remote.refusals.Store(0)
		patient := p.begin("apply", remote.flags("--lock-timeout", "10m")...)
		harness.Eventually(p, "the apply is tried again", func() bool { return remote.refusals.Load() >= 2 })
		patient.AwaitOutput("lock-42")
		remote.lock.Store("")
		patient.Wait().Run().Expect("completed")
		assert.Equal(p, map[string]int{"a": 1}, remote.saved(p).resources)
		assert.Empty(p, remote.lock.Load())
	})
}

func TestWorkspaceAndBackendConfig(t *testing.T) {
	withBoth(t, plain+"terraform {\n  backend \"local\" {}\n}\n", func(p *project) {
		p.Write("tf/second.tfbackend", `path = "second.tfstate"`)
		p.terraform("apply", "--backend-config", "path=first.tfstate", "--var", "s=first").Expect("completed")
		p.terraform("apply", "--backend-config", "second.tfbackend", "--var", "s=second").Expect("completed")
		p.terraform("apply", "--workspace", "staging", "--var", "s=staged").Expect("completed")

		assert.Equal(p, "first", p.stateIn("first.tfstate").outputs["s"])
		assert.Equal(p, "staged", p.stateIn("terraform.tfstate.d/staging/terraform.tfstate").outputs["s"])
		assert.Equal(p, "second", output(p.terraform("output", "--backend-config", "second.tfbackend").Expect("completed"), "s"))
		assert.Nil(p, output(p.terraform("output").Expect("completed"), "s"), "each choice served one run")
	})
}
