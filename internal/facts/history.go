package facts

import (
	"context"
	"time"

	"github.com/rivet/rivet/internal/store"
)

// Comparison is how a target's facts differ from an earlier version of them.
type Comparison struct {
	Target string `json:"target"`
	// From and To are when the two versions were gathered. They are zero if there are no facts.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
	// ChangedAt is when the last of the changes was first seen.
	ChangedAt time.Time `json:"changed_at,omitzero"`
	Changes   []Change  `json:"changes"`
}

// Compare sets a target's facts against those that it had at since, or against its earliest if
// those came later. With the zero time, it shows the last change.
func (f Fleet) Compare(ctx context.Context, name string, since time.Time, withVolatile bool) (Comparison, error) {
	comparison, key := Comparison{Target: name, Changes: []Change{}}, store.FactKey{Inventory: f.Key, Target: name}
	versions, err := f.Store.FactVersions(ctx, key)
	if err != nil || len(versions) == 0 {
		return comparison, err
	}
	current, err := f.Store.Facts(ctx, key)
	if err != nil {
		return comparison, err
	}
	comparison.From, comparison.To = baseline(versions, since), current.GatheredAt
	if latest := versions[len(versions)-1]; latest.After(comparison.From) {
		comparison.ChangedAt = latest
	}
	earlier, err := f.Store.FactsAt(ctx, key, comparison.From)
	if err != nil {
		return comparison, err
	}
	before, err := Merge(nil, earlier)
	if err != nil {
		return comparison, err
	}
	after, err := Merge(nil, current.Values)
	if !withVolatile {
		before, after = Stable(before), Stable(after)
	}
	comparison.Changes = Diff(before, after)
	return comparison, err
}

func baseline(versions []time.Time, since time.Time) time.Time {
	if since.IsZero() {
		return versions[max(len(versions)-2, 0)]
	}
	chosen := versions[0]
	for _, version := range versions {
		if !version.After(since) {
			chosen = version
		}
	}
	return chosen
}
