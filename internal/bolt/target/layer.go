package target

import (
	"maps"

	"github.com/rivet/rivet/internal/data"
)

// Data is the vars and facts of one group or target. It is shared, so it is never changed.
type Data struct {
	Vars  data.Map `json:"vars,omitempty"`
	Facts data.Map `json:"facts,omitempty"`
}

// Layer is what a group, with those of its subgroups that hold a target, gives that target. A
// fleet's layers point to one Data for each group, where their folded values would each be a copy.
type Layer struct {
	// Data is nil if the group has none.
	Data *Data `json:"data,omitempty"`
	// Digest stands in for a large Data in the store.
	Digest string `json:"digest,omitempty"`
	// Subgroups run from the strongest to the weakest.
	Subgroups []Layer `json:"subgroups,omitempty"`
}

// Whole returns the target with what it inherits folded into its Vars and Facts.
func (t *Target) Whole() *Target {
	if t.Inherited == nil {
		return t
	}
	whole, folded := *t, t.Inherited.fold().under(Data{Vars: t.Vars, Facts: t.Facts})
	whole.Vars, whole.Facts, whole.Inherited = folded.Vars, folded.Facts, nil
	return &whole
}

func (l Layer) fold() (folded Data) {
	for _, subgroup := range l.Subgroups {
		folded = subgroup.fold().under(folded)
	}
	if l.Data == nil {
		return folded
	}
	return l.Data.under(folded)
}

func (d Data) under(upper Data) Data {
	if len(d.Vars) > 0 {
		vars := maps.Clone(d.Vars)
		maps.Copy(vars, upper.Vars)
		upper.Vars = vars
	}
	if len(d.Facts) > 0 {
		upper.Facts = data.DeepMerge(d.Facts, upper.Facts)
	}
	return upper
}
