package inventory

import (
	"context"

	"github.com/rivet/rivet/internal/data"
)

// Facts returns the facts that the inventory gives a target. It resolves none of the target's
// other data, so reading facts never asks for a password.
func (i *Inventory) Facts(ctx context.Context, name string) (data.Map, error) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	h, err := i.findOrAdd(name)
	if err != nil {
		return nil, err
	}
	inherited, err := i.fold(ctx, h.lineage(), func(g *group) *declaration { return g.data.onlyFacts() })
	if err != nil {
		return nil, err
	}
	own, err := i.ownFacts(ctx, h)
	if folded := inherited.under(own); err == nil && folded != nil {
		return folded.facts, nil
	}
	return nil, err
}

func (i *Inventory) ownFacts(ctx context.Context, h *host) (own *layer, err error) {
	if own = h.edited; own == nil {
		entries := map[*group]*declaration{}
		for _, listing := range h.entries {
			entries[listing.group] = listing.data.onlyFacts()
		}
		own, err = i.fold(ctx, h.groups(true), func(g *group) *declaration { return entries[g] })
	}
	for _, change := range h.edits {
		own = own.under(&layer{facts: change.Facts})
	}
	return own, err
}

func (d *declaration) onlyFacts() *declaration {
	if d == nil || d.resolved != nil {
		return d
	}
	if d.facts == nil {
		d.facts = declare(d.group, data.Map{"facts": d.content["facts"]}, d.at)
	}
	return d.facts
}
