package cluster

import (
	"crypto/rand"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/workflows"
)

func testRunPages(t *testing.T, c *cluster) {
	token, pages := rand.Text(), "RIVET_PAGES_URL=http://pages.test/"
	weak := c.machine(nil, "RIVET_PAGES_TOKEN=short", "RIVET_LISTEN=127.0.0.1:0").Start("worker").Wait()
	assert.Contains(t, weak.Stderr, "RIVET_PAGES_TOKEN is shorter than 16 characters")
	w := c.startWorker(labInventory(), "RIVET_PAGES_TOKEN="+token, pages)
	outcome := c.machine(nil, pages).Starter("command", "run", "echo disk $((6 * 7)) is full >&2; exit 3", "-t", "h1", "--run-id", "full")
	assert.Contains(t, outcome.Stderr, "Run page: http://pages.test/runs/full\n")
	result, _ := workflows.ResultOf(c.temporal.GetWorkflow(t.Context(), "full", "").Get(t.Context(), nil))
	assert.Equal(t, "http://pages.test/runs/full", result.Page)

	status, refusal := w.get(t, "/runs/full")
	assert.Equal(t, http.StatusUnauthorized, status)
	assert.NotContains(t, refusal, "disk")

	cookies, err := cookiejar.New(nil)
	require.NoError(t, err)
	response, err := (&http.Client{Jar: cookies}).PostForm("http://"+w.address+"/runs/full", url.Values{"token": {token}})
	require.NoError(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Contains(t, string(page), "disk 42 is full")
}
