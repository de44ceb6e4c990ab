package install

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rivet/rivet/internal/bolt/forge"
	"github.com/rivet/rivet/internal/fault"
)

const (
	kindConflict     fault.Kind = "bolt/module-resolver-error"
	kindNameConflict fault.Kind = "bolt/module-name-conflict-error"

	maxChoices = 100_000
)

// candidate is a version that could be installed.
type candidate struct {
	entry
	// number is its version, which a git module takes from its metadata. Nil satisfies every range.
	number *forge.Version
	needs  []want
	// flaw says why its needs cannot be told.
	flaw error
}

// want is one demand for a module.
type want struct {
	name     forge.Name
	versions forge.Range
	// by is nil for the project.
	by *candidate
}

func (w want) String() string {
	if w.by == nil {
		return fmt.Sprintf("the project wants %s %s", w.name, w.versions)
	}
	return fmt.Sprintf("%s wants %s %s", w.by, w.name, w.versions)
}

// solver chooses one version of each module. Its keys are modules' names without their owners.
type solver struct {
	// offer lists a module's versions, best first. It is asked for several at once, and remembers.
	offer func(context.Context, []forge.Name) ([][]*candidate, error)
	// source is where the offers come from.
	source string
	// listed are the project's modules. Each stands in for any owner's module of its name, as a fork does.
	listed []want

	wants   []want
	chosen  map[string]*candidate
	choices int
}

// impasse is why the choices made so far cannot be completed.
type impasse struct {
	// culprits are the modules of which another version might help.
	culprits map[string]bool
	// wants are those for the module that could not be chosen, and offers are its versions.
	wants  []want
	offers []*candidate
	// plain says that no offer satisfies the wants, so that they explain the impasse by themselves.
	plain bool
}

// solve returns the choices in the order in which they were wanted.
func (s *solver) solve(ctx context.Context) (lock []entry, err error) {
	s.wants, s.chosen = slices.Clone(s.listed), map[string]*candidate{}
	stuck, err := s.extend(ctx)
	if err != nil {
		return nil, err
	}
	if stuck != nil {
		return nil, s.explain(stuck)
	}
	for _, w := range s.wants {
		if choice := s.chosen[w.name.Module]; choice != nil {
			lock = append(lock, choice.entry)
			delete(s.chosen, w.name.Module)
		}
	}
	return lock, nil
}

// extend chooses the remaining modules. From an impasse it goes straight back to a culprit, since
// trying the other versions of every module in between would take for ever.
func (s *solver) extend(ctx context.Context) (*impasse, error) {
	module, offers, err := s.next(ctx)
	if err != nil || module == "" {
		return nil, err
	}
	wants := s.wantsFor(module)
	culprits := map[string]bool{}
	for _, w := range wants {
		if w.by != nil {
			culprits[w.by.name.Module] = true
		}
	}
	var best *impasse
	for _, choice := range s.fitting(offers, wants) {
		stuck, err := s.try(ctx, choice)
		if err != nil || stuck == nil || !stuck.culprits[module] {
			return stuck, err
		}
		maps.Copy(culprits, stuck.culprits)
		if best == nil || stuck.plain && !best.plain {
			best = stuck
		}
	}
	best = cmp.Or(best, &impasse{wants: wants, offers: offers, plain: true})
	delete(culprits, module)
	best.culprits = culprits
	return best, nil
}

// try keeps a choice only if the rest can be completed.
func (s *solver) try(ctx context.Context, choice *candidate) (stuck *impasse, err error) {
	if s.choices++; s.choices > maxChoices {
		return nil, fault.New(fault.Limit, "No versions fit together within the limit of %d tries. Narrow the project's version_requirement settings.", maxChoices)
	}
	module, before := choice.name.Module, len(s.wants)
	s.chosen[module], s.wants = choice, append(s.wants, choice.needs...)
	clash := slices.IndexFunc(choice.needs, func(need want) bool {
		other := s.chosen[need.name.Module]
		return other != nil && !s.fits(other, need)
	})
	if clash < 0 {
		stuck, err = s.extend(ctx)
	} else {
		other := s.chosen[choice.needs[clash].name.Module].name
		stuck, err = s.clash(ctx, module, other)
	}
	if stuck != nil {
		delete(s.chosen, module)
		s.wants = s.wants[:before]
	}
	return stuck, err
}

func (s *solver) clash(ctx context.Context, module string, other forge.Name) (*impasse, error) {
	offers, err := s.offer(ctx, []forge.Name{other})
	if err != nil {
		return nil, err
	}
	wants := s.wantsFor(other.Module)
	return &impasse{
		culprits: map[string]bool{module: true, other.Module: true},
		wants:    wants, offers: offers[0], plain: len(s.fitting(offers[0], wants)) == 0,
	}, nil
}

// next picks the module to choose now: a hopeless one, or else the one that needs the most. So a
// library is chosen after its users, and does not hold them to old releases.
func (s *solver) next(ctx context.Context) (module string, offers []*candidate, err error) {
	var open []forge.Name
	for _, w := range s.wants {
		if s.chosen[w.name.Module] == nil && !slices.ContainsFunc(open, func(name forge.Name) bool { return name.Module == w.name.Module }) {
			open = append(open, w.name)
		}
	}
	all, err := s.offer(ctx, open)
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return "", nil, err
	}
	most := -1
	for i, name := range open {
		fitting := s.fitting(all[i], s.wantsFor(name.Module))
		if len(fitting) == 0 {
			return name.Module, all[i], nil
		}
		if needs := len(fitting[0].needs); needs > most {
			module, offers, most = name.Module, all[i], needs
		}
	}
	return module, offers, nil
}

func (s *solver) wantsFor(module string) (wants []want) {
	for _, w := range s.wants {
		if w.name.Module == module {
			wants = append(wants, w)
		}
	}
	return wants
}

func (s *solver) fitting(offers []*candidate, wants []want) []*candidate {
	return slices.DeleteFunc(slices.Clone(offers), func(offer *candidate) bool {
		return offer.flaw != nil || slices.ContainsFunc(wants, func(w want) bool { return !s.fits(offer, w) })
	})
}

func (s *solver) fits(offer *candidate, w want) bool {
	return (offer.name.Is(w.name) || w.name.Owner == "" || s.isListed(w.name.Module)) && (offer.number == nil || w.versions.Holds(offer.number))
}

func (s *solver) isListed(module string) bool {
	return slices.ContainsFunc(s.listed, func(w want) bool { return w.name.Module == module })
}

func (s *solver) explain(stuck *impasse) error {
	name := stuck.wants[0].name
	lines := make([]string, len(stuck.wants))
	for i, w := range stuck.wants {
		lines[i] = w.String()
	}
	if len(stuck.offers) == 1 && stuck.offers[0].git != "" {
		lines[0] = fmt.Sprintf("the project takes version %s from %s", stuck.offers[0].number, shownURL(stuck.offers[0].git))
	}
	who := "\n  " + strings.Join(lines, "\n  ") + "\n"
	flawed := slices.IndexFunc(stuck.offers, func(offer *candidate) bool {
		return offer.flaw != nil && !slices.ContainsFunc(stuck.wants, func(w want) bool { return !s.fits(offer, w) })
	})
	const alone = "give a module `resolve: false` to install it without its dependencies"
	switch {
	case len(stuck.offers) == 0:
		return fault.New(kindConflict, "There is no module %s on %s, and:%sCheck the name, or list the module in %s with its git URL.", name, s.source, who, projectFileName)
	case flawed >= 0:
		return fault.New(kindConflict, "The dependencies of %s cannot be read: %v.%sChoose another version, or %s.", stuck.offers[flawed], stuck.offers[flawed].flaw, who, alone)
	case !s.isListed(name.Module) && slices.ContainsFunc(stuck.wants, func(w want) bool { return w.name.Owner != "" && !w.name.Is(name) }):
		return fault.New(kindConflict, "Only one module can be named %s, but:%sList the one to use under `modules` in %s.", name.Module, who, projectFileName)
	}
	return fault.New(kindConflict, "No version of %s will do, whichever versions of the other modules are taken:%sThere is %s. "+
		"Change a version_requirement in %s, or %s.", name, who, span(stuck.offers), projectFileName, alone)
}

// span describes the versions on offer.
func span(offers []*candidate) string {
	byNumber := func(a, b *candidate) int { return a.number.Compare(b.number) }
	if len(offers) == 1 {
		return fmt.Sprint("only ", offers[0].number)
	}
	return fmt.Sprintf("a choice of %d, from %s to %s", len(offers), slices.MinFunc(offers, byNumber).number, slices.MaxFunc(offers, byNumber).number)
}
