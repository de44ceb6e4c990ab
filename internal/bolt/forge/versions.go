package forge

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// Version is a release's number.
type Version = semver.Version

// ParseVersion reads MAJOR.MINOR.PATCH, with any pre-release and build.
func ParseVersion(text string) (*Version, error) { return semver.StrictNewVersion(text) }

// Range is a set of versions, as Puppet writes it. The zero Range holds every stable version.
// The library's own constraints differ from Puppet's on ^0.0.1, 1 - 2 and pre-releases.
type Range struct {
	text string
	// A version must keep all the bounds of any one alternative.
	alternatives [][]bound
}

// bound holds the versions whose comparison with its own gives one of the signs.
type bound struct {
	version *Version
	signs   []int
}

func below(v *Version) bound   { return bound{v, []int{-1}} }
func atMost(v *Version) bound  { return bound{v, []int{-1, 0}} }
func atLeast(v *Version) bound { return bound{v, []int{0, 1}} }
func above(v *Version) bound   { return bound{v, []int{1}} }

// Exactly is the range of one version.
func Exactly(version *Version) Range {
	return Range{text: version.String(), alternatives: [][]bound{{atLeast(version), atMost(version)}}}
}

const (
	numberPattern = `([xX*]|0|[1-9][0-9]{0,17})`
	labelPattern  = `[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*`
)

var (
	afterOperator = regexp.MustCompile(`([<>=~^])\s*v?`)
	termPattern   = regexp.MustCompile(`^(<=|>=|~>|~=|[<>=~^])?` + numberPattern + `(?:\.` + numberPattern + `(?:\.` + numberPattern +
		`(?:-(` + labelPattern + `))?(?:\+` + labelPattern + `)?)?)?$`)
)

// ParseRange reads such as "1.x", ">= 1.2.0 < 3.0.0", "~1.2", "1.0.0 - 1.4.0" and "1.x || 3.x".
func ParseRange(text string) (Range, error) {
	parsed := Range{text: strings.TrimSpace(text)}
	for alternative := range strings.SplitSeq(afterOperator.ReplaceAllString(text, "$1"), "||") {
		terms := strings.Fields(alternative)
		hyphenated := len(terms) == 3 && terms[1] == "-"
		if hyphenated {
			terms = []string{">=" + terms[0], "<=" + terms[2]}
		}
		var bounds []bound
		for _, term := range terms {
			match := termPattern.FindStringSubmatch(term)
			if match == nil {
				return Range{}, fmt.Errorf("%q is not a range of versions, such as 1.2.3, 1.x or >= 1.2.0 < 3.0.0", text)
			}
			given := newPartial(match[2:5], match[5])
			if hyphenated {
				given.known = 3
			}
			bounds = append(bounds, given.bounds(match[1])...)
		}
		if len(terms) > 0 {
			parsed.alternatives = append(parsed.alternatives, bounds)
		}
	}
	return parsed, nil
}

// partial is a version of which only the first numbers may be known. The rest are zero.
type partial struct {
	*Version
	known int
}

func newPartial(texts []string, prerelease string) (p partial) {
	var numbers [3]uint64
	for _, text := range texts {
		number, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			break
		}
		numbers[p.known] = number
		p.known++
	}
	p.Version = semver.New(numbers[0], numbers[1], numbers[2], prerelease, "")
	return p
}

func (p partial) bounds(operator string) []bound {
	nextMajor := semver.New(p.Major()+1, 0, 0, "", "")
	next := semver.New(p.Major(), p.Minor()+1, 0, "", "")
	if p.known == 1 {
		next = nextMajor
	}
	switch whole := p.known == 3; {
	case operator == "<", operator == ">" && p.known == 0:
		return []bound{below(p.Version)}
	case p.known == 0:
		return nil
	case operator == ">=":
		return []bound{atLeast(p.Version)}
	case operator == ">" && whole:
		return []bound{above(p.Version)}
	case operator == ">":
		return []bound{atLeast(next)}
	case operator == "<=" && whole:
		return []bound{atMost(p.Version)}
	case operator == "<=":
		return []bound{below(next)}
	case operator == "^" && p.Major() > 0:
		return []bound{atLeast(p.Version), below(nextMajor)}
	case whole && (operator == "" || operator == "="):
		return []bound{atLeast(p.Version), atMost(p.Version)}
	}
	return []bound{atLeast(p.Version), below(next)}
}

// Holds admits a pre-release only beside a bound that is a pre-release of the same version.
func (r Range) Holds(version *Version) bool {
	stable := version.Prerelease() == ""
	if r.alternatives == nil {
		return stable
	}
	return slices.ContainsFunc(r.alternatives, func(bounds []bound) bool {
		admitted := stable
		for _, b := range bounds {
			if !slices.Contains(b.signs, version.Compare(b.version)) {
				return false
			}
			admitted = admitted || b.version.Prerelease() != "" &&
				b.version.Major() == version.Major() && b.version.Minor() == version.Minor() && b.version.Patch() == version.Patch()
		}
		return admitted
	})
}

func (r Range) String() string {
	if r.text == "" {
		return "(any version)"
	}
	return r.text
}
