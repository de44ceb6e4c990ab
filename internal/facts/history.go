package facts

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"time"

	"github.com/rivet/rivet/internal/data"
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
	// BeforeApply is set if the later version is from before an apply that changed the target.
	BeforeApply *store.Applied `json:"before_apply,omitempty"`
	// Found lists the chosen facts that either version has.
	Found []string `json:"-"`
}

// Scope says what to compare.
type Scope struct {
	// Since is the time of the earlier version. With the zero time, that is the one before the last change.
	Since time.Time
	// Facts are dotted names. Without any, all are compared.
	Facts        []string
	WithVolatile bool
}

// pick keeps a volatile fact that was chosen by name, but not one that is inside a chosen fact.
func (s Scope) pick(gathered json.RawMessage) (data.Map, error) {
	all, err := Merge(nil, gathered)
	wanted := all
	if !s.WithVolatile {
		wanted = Stable(all)
	}
	if len(s.Facts) == 0 {
		return wanted, err
	}
	picked := data.Map{}
	for _, name := range s.Facts {
		for _, from := range []data.Map{all, wanted} {
			if value, found := Lookup(from, name); found {
				picked[name] = value
			}
		}
	}
	return picked, err
}

// Compare sets a target's facts against those that it had earlier, or against its earliest.
func (f Fleet) Compare(ctx context.Context, name string, scope Scope) (Comparison, error) {
	comparison, key := Comparison{Target: name, Changes: []Change{}}, store.FactKey{Inventory: f.Key, Target: name}
	versions, err := f.Store.FactVersions(ctx, key)
	if err != nil || len(versions) == 0 {
		return comparison, err
	}
	current, err := f.Store.Facts(ctx, key)
	if err != nil {
		return comparison, err
	}
	read := func(version time.Time) (data.Map, error) {
		gathered, err := f.Store.FactsAt(ctx, key, version)
		if err != nil {
			return nil, err
		}
		return scope.pick(gathered)
	}
	if len(scope.Facts) > 0 {
		if versions, err = untilLastChange(versions, scope.Since, read); err != nil {
			return comparison, err
		}
	}
	comparison.From, comparison.To, comparison.BeforeApply = baseline(versions, scope.Since), current.GatheredAt, current.BeforeApply
	if latest := versions[len(versions)-1]; latest.After(comparison.From) {
		comparison.ChangedAt = latest
	}
	before, err := read(comparison.From)
	if err != nil {
		return comparison, err
	}
	after, err := scope.pick(current.Values)
	// A chosen fact may lie inside another.
	seen := map[string]bool{}
	for _, change := range Diff(before, after) {
		if !seen[change.Fact] {
			comparison.Changes, seen[change.Fact] = append(comparison.Changes, change), true
		}
	}
	comparison.Found = slices.DeleteFunc(slices.Clone(scope.Facts), func(name string) bool { return before[name] == nil && after[name] == nil })
	return comparison, err
}

// untilLastChange drops the latest versions, in which only other facts changed.
func untilLastChange(versions []time.Time, since time.Time, read func(time.Time) (data.Map, error)) ([]time.Time, error) {
	last := len(versions) - 1
	latest, err := read(versions[last])
	for ; err == nil && last > 0 && versions[last].After(since); last-- {
		var earlier data.Map
		if earlier, err = read(versions[last-1]); !reflect.DeepEqual(earlier, latest) {
			break
		}
	}
	return versions[:last+1], err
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
