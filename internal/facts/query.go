package facts

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/itchyny/gojq"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/store"
)

// filterTimeout ends a filter that loops for ever.
const filterTimeout = 5 * time.Second

// Filter is a jq expression over one target's facts.
type Filter struct {
	code  *gojq.Code
	needs needs
}

// ParseFilter compiles a jq expression. It can read neither files nor the environment.
func ParseFilter(text string) (*Filter, error) {
	query, err := gojq.Parse(text)
	var code *gojq.Code
	if err == nil {
		code, err = gojq.Compile(query)
	}
	if err != nil {
		where := ""
		if syntax, ok := errors.AsType[*gojq.ParseError](err); ok {
			where = fmt.Sprintf(" at character %d", syntax.Offset)
		}
		return nil, fault.New(fault.Usage, `The jq filter is not valid%s: %v. Write it like '.os.family == "Debian"'.`, where, err)
	}
	filter := &Filter{code: code}
	filter.needs.addQuery(query)
	return filter, nil
}

// Keep has Select read a fact that the filter itself may not need.
func (f *Filter) Keep(fact string) { f.needs.addFact(fact) }

// Matches reports whether the filter yields anything but false and null.
func (f *Filter) Matches(ctx context.Context, values data.Map) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, filterTimeout)
	defer cancel()
	results := f.code.RunWithContext(ctx, values)
	for {
		result, more := results.Next()
		if err, failed := result.(error); failed {
			return false, err
		}
		if !more || (result != nil && result != false) {
			return more, nil
		}
	}
}

// Declarer gives the facts that an inventory declares for a target.
type Declarer interface {
	Facts(ctx context.Context, name string) (data.Map, error)
}

// Fleet reads the facts of one inventory's targets, a target at a time.
type Fleet struct {
	Store     *store.Store
	Inventory Declarer
	// Key names the inventory in the store.
	Key string
}

// Known is a target's stored facts, with the inventory's beneath them in Merged.
type Known struct {
	store.Facts
	Merged data.Map
}

// Read returns what is known of one target.
func (f Fleet) Read(ctx context.Context, name string) (Known, error) {
	return f.read(ctx, name, &needs{all: true})
}

func (f Fleet) read(ctx context.Context, name string, wanted *needs) (known Known, err error) {
	if known.Facts, err = f.Store.Facts(ctx, store.FactKey{Inventory: f.Key, Target: name}); err != nil {
		return Known{}, err
	}
	declared, err := f.Inventory.Facts(ctx, name)
	if err == nil {
		known.Merged, err = wanted.merge(declared, known.Values)
	}
	return known, err
}

// Sieve says what a filter could not judge. Those targets do not match.
type Sieve struct {
	WithoutFacts int
	Errors       int
	FirstError   string
	// BeforeApply names those that it did judge, by facts that an apply has outdated.
	BeforeApply []string
}

// Warnings describes the targets that were left out unjudged, or may have been misjudged.
func (s Sieve) Warnings() (warnings []string) {
	if s.WithoutFacts > 0 {
		warnings = append(warnings, fmt.Sprintf("%d of the targets had no stored facts, and so did not match. "+
			"Gather them with `starter facts refresh`.", s.WithoutFacts))
	}
	if s.Errors > 0 {
		warnings = append(warnings, fmt.Sprintf("The filter failed on %d of the targets, which did not match. On %s", s.Errors, s.FirstError))
	}
	if len(s.BeforeApply) > 0 {
		warnings = append(warnings, fmt.Sprintf("The facts of %d of the targets, such as %s, are from before an apply that changed them. "+
			"Gather them anew with `starter facts refresh`.", len(s.BeforeApply), s.BeforeApply[0]))
	}
	return warnings
}

// Select calls match for each of the named targets whose facts satisfy the filter. Merged may lack
// the facts that the filter neither needs nor keeps.
func (f Fleet) Select(ctx context.Context, names []string, filter *Filter, match func(Known) error) (Sieve, error) {
	var sieve Sieve
	for known, err := range f.readAll(ctx, names, &filter.needs) {
		if err != nil {
			return sieve, err
		}
		name := known.Target
		if known.Values == nil {
			sieve.WithoutFacts++
			continue
		}
		if known.BeforeApply != nil {
			sieve.BeforeApply = append(sieve.BeforeApply, name)
		}
		matches, err := filter.Matches(ctx, known.Merged)
		switch {
		case ctx.Err() != nil:
			return sieve, context.Cause(ctx)
		case errors.Is(err, context.DeadlineExceeded):
			return sieve, fault.New(fault.Limit, "The jq filter ran for over %s on %s. Check it for an endless loop.", filterTimeout, name)
		case err != nil:
			if sieve.Errors++; sieve.Errors == 1 {
				sieve.FirstError = name + ": " + err.Error()
			}
		case matches:
			if err := match(known); err != nil {
				return sieve, err
			}
		}
	}
	return sieve, nil
}

// readAll reads a few targets side by side, and yields them in order.
func (f Fleet) readAll(ctx context.Context, names []string, wanted *needs) iter.Seq2[Known, error] {
	const readers, ahead = 4, 8
	type reading struct {
		known Known
		err   error
	}
	return func(yield func(Known, error) bool) {
		var all sync.WaitGroup
		defer all.Wait()
		over := make(chan struct{})
		defer close(over)
		var lanes [readers]chan reading
		for first := range lanes {
			lanes[first] = make(chan reading, ahead)
			all.Go(func() {
				for i := first; i < len(names); i += readers {
					known, err := f.read(ctx, names[i], wanted)
					select {
					case lanes[first] <- reading{known, err}:
					case <-over:
						return
					}
				}
			})
		}
		for i := range names {
			if next := <-lanes[i%readers]; !yield(next.known, next.err) {
				return
			}
		}
	}
}

// Narrow keeps the named targets whose facts satisfy a jq filter, and warns of those unjudged.
func (f Fleet) Narrow(ctx context.Context, names []string, where string, warn func(string)) (kept []string, err error) {
	if where == "" {
		return names, nil
	}
	filter, err := ParseFilter(where)
	if err != nil {
		return nil, err
	}
	sieve, err := f.Select(ctx, names, filter, func(known Known) error {
		kept = append(kept, known.Target)
		return nil
	})
	for _, warning := range sieve.Warnings() {
		warn(warning)
	}
	return kept, err
}
