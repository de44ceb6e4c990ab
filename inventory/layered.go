package inventory

import (
	"context"

	"github.com/rivet/rivet/internal/bolt/target"
)

// Layered is Target for one of many that are held or stored at once. Its groups' vars and facts
// stay apart from its own, shared with the other targets, until its Whole is called.
func (i *Inventory) Layered(ctx context.Context, name string) (*target.Target, error) {
	r, err := i.resolveTarget(ctx, name)
	if err != nil {
		return nil, err
	}
	t := i.targetOf(r)
	t.Vars, t.Facts, t.Inherited = r.own.Vars, r.own.Facts, r.inherited
	return t, nil
}

// layersOf gives the tree that fold follows. The groups' data must have been resolved.
func layersOf(lineage []*group) *target.Layer {
	below := map[*group][]target.Layer{}
	for _, g := range lineage {
		own := target.Layer{Subgroups: below[g]}
		if g.data != nil {
			own.Data = g.data.shared
		}
		if own.Data != nil || own.Subgroups != nil {
			below[g.parent] = append(below[g.parent], own)
		}
	}
	if below[nil] == nil {
		return nil
	}
	return &below[nil][0]
}
