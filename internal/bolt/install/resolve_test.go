package install

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/forge"
	"github.com/rivet/rivet/internal/fault"
)

func TestAConflictNamesWhoWantsWhichVersion(t *testing.T) {
	t.Parallel()
	p := newProject(t, "acme/old, acme/new", release("acme/lib", "1.0.0", nil), release("acme/lib", "2.0.0", nil),
		release("acme/old", "1.0.0", needs{"acme/lib": "1.x"}), release("acme/new", "3.0.0", needs{"acme/lib": ">= 2.0.0"}))
	assert.ErrorContains(t, p.try(Locked), "acme/old 1.0.0 wants acme/lib 1.x\n  acme/new 3.0.0 wants acme/lib >= 2.0.0\n")

	p.forge.Publish(release("acme/new", "2.0.0", needs{"acme/lib": ">= 1.0.0"}))
	assert.Equal(t, "acme/lib 1.0.0, acme/new 2.0.0, acme/old 1.0.0", p.install(Locked))

	p.list("acme/old, {name: acme/new, version_requirement: 3.x, resolve: false}")
	assert.Equal(t, "acme/lib 1.0.0, acme/new 3.0.0, acme/old 1.0.0", p.install(Force))
	p.list("acme/typo")
	assert.ErrorContains(t, p.try(Force), "There is no module acme/typo")
}

// world has the releases of some modules, which need each other at random.
type world map[forge.Name][]*candidate

func nth(n int) forge.Name { return forge.Name{Owner: "acme", Module: fmt.Sprint("m", n)} }

func randomWorld(random *rand.Rand, modules int) world {
	w := world{}
	for n := range modules {
		for major := 3; major > 0; major-- {
			version, _ := forge.ParseVersion(fmt.Sprint(major, ".0.0"))
			offer := &candidate{entry: entry{name: nth(n), version: version}, number: version}
			for _, other := range random.Perm(modules)[:random.IntN(4)] {
				versions, _ := forge.ParseRange(fmt.Sprint([]string{"", ">=", "<="}[random.IntN(3)], 1+random.IntN(3)))
				offer.needs = append(offer.needs, want{name: nth(other), versions: versions, by: offer})
			}
			w[nth(n)] = append(w[nth(n)], offer)
		}
	}
	return w
}

// canMeet tries every choice.
func (w world) canMeet(wants []want, chosen []*candidate) bool {
	if len(wants) == 0 {
		return true
	}
	if at := slices.IndexFunc(chosen, func(c *candidate) bool { return c.name == wants[0].name }); at >= 0 {
		return wants[0].versions.Holds(chosen[at].number) && w.canMeet(wants[1:], chosen)
	}
	return slices.ContainsFunc(w[wants[0].name], func(offer *candidate) bool {
		return w.canMeet(slices.Concat(wants, offer.needs), append(slices.Clip(chosen), offer))
	})
}

func TestVersionsAreFoundWheneverAnyFit(t *testing.T) {
	t.Parallel()
	random, solved := rand.New(rand.NewPCG(1, 1)), map[bool]int{}
	for round := range 1000 {
		w, listed := randomWorld(random, 7), []want{{name: nth(0)}, {name: nth(1)}, {name: nth(2)}}
		lock, err := (&solver{listed: listed, offer: func(_ context.Context, names []forge.Name) (offers [][]*candidate, _ error) {
			for _, name := range names {
				offers = append(offers, w[name])
			}
			return offers, nil
		}}).solve(t.Context())
		solved[err == nil]++
		if !w.canMeet(listed, nil) {
			require.True(t, fault.Is(err, kindConflict), "round %d: %v", round, err)
			continue
		}
		require.NoError(t, err, "round %d", round)
		locked := world{}
		for _, e := range lock {
			locked[e.name] = slices.DeleteFunc(slices.Clone(w[e.name]), func(offer *candidate) bool { return offer.entry != e })
		}
		require.True(t, locked.canMeet(listed, nil), "round %d", round)
	}
	assert.Greater(t, min(solved[true], solved[false]), 50)
}
