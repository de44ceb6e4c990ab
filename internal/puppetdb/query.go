package puppetdb

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
)

// namesPerQuery keeps a request, and the answer that has those nodes' facts, to a modest size.
const namesPerQuery = 500

// ask sends a query, which is PQL or an AST, to the root endpoint or to an entity's.
func ask[Row any](ctx context.Context, c *Client, entity string, query any) ([]Row, error) {
	body, err := data.Encode(data.Map{"query": query})
	if err != nil {
		return nil, err
	}
	got, err := c.post(ctx, request{path: strings.TrimSuffix("pdb/query/v4/"+entity, "/"), body: body},
		func(got reply) bool { return got.status == http.StatusBadRequest })
	if err != nil {
		return nil, err
	} else if got.problem != "" {
		return nil, failure("PuppetDB refused the query: %s", c.excerpt(string(got.body)))
	}
	if err := data.CheckCount(got.body); err != nil {
		return nil, fault.New(fault.Limit, "PuppetDB's answer is too large: %v. Ask for fewer nodes or fields.", err)
	}
	var rows []Row
	if data.Decode(got.body, &rows) != nil || rows == nil {
		return nil, failure("PuppetDB's answer is not a list of results. Check server_urls. It was: %s", c.excerpt(string(got.body)))
	}
	return rows, nil
}

// askAbout asks about nodes, of which there may be any number.
func askAbout[Row any](ctx context.Context, c *Client, entity string, certnames []string, conditions ...any) ([]Row, error) {
	all := []Row{}
	for some := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(certnames))), namesPerQuery) {
		rows, err := ask[Row](ctx, c, entity, append([]any{"and", []any{"in", "certname", []any{"array", some}}}, conditions...))
		if err != nil {
			return nil, err
		}
		all = append(all, rows...)
	}
	return all, nil
}

// Query returns the results as PuppetDB wrote them, since a plan may depend on the order of keys.
func (c *Client) Query(ctx context.Context, query any) ([]json.RawMessage, error) {
	return ask[json.RawMessage](ctx, c, "", query)
}

// Certnames returns the nodes that a query's results name, each once.
func (c *Client) Certnames(ctx context.Context, query any) ([]string, error) {
	rows, err := ask[map[string]json.RawMessage](ctx, c, "", query)
	if err != nil {
		return nil, err
	}
	names, seen := []string{}, map[string]bool{}
	for _, row := range rows {
		var name string
		if json.Unmarshal(row["certname"], &name) != nil || name == "" {
			return nil, failure("The query's results have no certname, only: %s. Ask for it, as in nodes[certname] {}.",
				strings.Join(slices.Sorted(maps.Keys(row)), ", "))
		}
		if !seen[name] {
			seen[name], names = true, append(names, name)
		}
	}
	return names, nil
}

// Node is a node with all its facts.
type Node struct {
	Certname string          `json:"certname"`
	Facts    json.RawMessage `json:"facts"`
}

// Facts leaves out the nodes that PuppetDB does not know.
func (c *Client) Facts(ctx context.Context, certnames []string) ([]Node, error) {
	return askAbout[Node](ctx, c, "inventory", certnames)
}

// Path leads to a value inside a node's facts, by keys and by the positions in lists.
type Path []any

// Leaf is one value of a node's facts that is neither a list nor a map.
type Leaf struct {
	Certname string `json:"certname"`
	Path     Path   `json:"path"`
	Value    any    `json:"value"`
}

// Leaves returns what the nodes have at the paths.
func (c *Client) Leaves(ctx context.Context, certnames []string, paths []Path) ([]Leaf, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	anyPath := []any{"or"}
	for _, path := range paths {
		anyPath = append(anyPath, []any{"=", "path", path})
	}
	return askAbout[Leaf](ctx, c, "fact-contents", certnames, anyPath)
}
