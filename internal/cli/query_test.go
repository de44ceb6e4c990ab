package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rivet/rivet/internal/puppetdb"
	"github.com/rivet/rivet/internal/testing/pdbtest"
)

func TestAQueryChoosesTheTargets(t *testing.T) {
	d := newDesk(t)
	// The query is the nodes' names.
	server := pdbtest.Start(t, func(asked pdbtest.Request) (int, string) {
		var body struct{ Query string }
		_ = json.Unmarshal([]byte(asked.Body), &body)
		var rows []string
		for _, name := range strings.Fields(strings.TrimPrefix(body.Query, "none")) {
			rows = append(rows, fmt.Sprintf(`{"certname": %q}`, name))
		}
		return 200, "[" + strings.Join(rows, ",") + "]"
	})
	d.Write("bolt-project.yaml", fmt.Sprintf("puppetdb: {server_urls: %q}\npuppetdb-instances: {east: {server_urls: %q}}", pdbtest.Down, server.URL))
	d.Write("inventory.yaml", "config: {transport: local}\ngroups: [{name: web, targets: [a, b]}]")
	east := func(arguments ...string) *invocation { return d.starter(append(arguments, "--puppetdb", "east")...) }

	assert.Equal(t, "unlisted:success a:success", east("command", "run", "true", "-q", "unlisted b a", "--exclude", "b").run().outcomes())
	assert.Contains(t, east("inventory", "show", "--query", "b a", "--exclude", "a").out.String(), `{"targets":["b"],`)
	none := east("command", "run", "true", "-q", "none")
	assert.Empty(t, none.run().Items)
	assert.Contains(t, none.errOut.String(), "No targets matched")

	assert.Equal(t, "unlisted:failure", east("command", "run", "test -e "+d.Path("ok"), "-q", "unlisted", "--run-id", "r").run().outcomes())
	asked := len(server.Requests())
	d.Write("ok", "")
	assert.Equal(t, "unlisted:success", d.starter("run", "retry", "r").run().outcomes())
	assert.Len(t, server.Requests(), asked, "a retry keeps its targets")

	assert.Equal(t, puppetdb.KindError, d.starter("command", "run", "true", "-q", "a").run().Error.Kind)
	for _, name := range []string{"all", "web", "*", "a,b", "!a", "local://x"} {
		refused := east("command", "run", "true", "-q", "a "+name).run()
		assert.Contains(t, refused.Error.Msg, "would be taken for", name)
		assert.Empty(t, refused.Items)
	}
	assert.Contains(t, east("command", "run", "true", "-q", "a", "-t", "b").out.String(), "only one of")
	assert.Contains(t, east("inventory", "show", "-q", "").out.String(), "it is empty")
}
