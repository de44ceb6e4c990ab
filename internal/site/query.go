package site

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/puppetdb"
	"github.com/rivet/rivet/inventory"
)

// Patterns returns the targets that were given, or else the nodes that a query finds in PuppetDB.
func (c *Content) Patterns(ctx context.Context, hosts *inventory.Inventory, targets []string, query string) ([]string, error) {
	if query == "" {
		return targets, nil
	} else if len(targets) > 0 {
		return nil, fault.New(fault.Usage, `Give "targets" or "query", not both.`)
	}
	client, err := c.Plugins.PuppetDB(ctx, "")
	if err != nil {
		return nil, err
	}
	certnames, err := client.Certnames(ctx, query)
	groups := hosts.Groups()
	for _, name := range certnames {
		// One node must not stand for hosts that the query did not match.
		if _, isGroup := slices.BinarySearch(groups, name); isGroup || strings.ContainsAny(name, ",!*?[]{}/@") || strings.ContainsFunc(name, unicode.IsSpace) {
			return nil, fault.New(puppetdb.KindError, "The query found the node %q, whose name would be taken for a group, a pattern or a URI. "+
				"Leave it out in the query, and name its target with --targets.", name)
		}
	}
	return certnames, err
}
