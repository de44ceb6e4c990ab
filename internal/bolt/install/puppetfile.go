package install

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rivet/rivet/internal/bolt/forge"
	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/textfile"
)

// entry is a module in a Puppetfile.
type entry struct {
	name forge.Name
	// version is nil for a git module, and for a Forge module of any version or the latest.
	version *forge.Version
	latest  bool

	git, ref string
	// fallback is the branch to take if there is no ref of that name.
	fallback string
	// local marks a module that somebody else puts in place.
	local bool
}

// at says which version it is.
func (e entry) at() string {
	switch {
	case e.version != nil:
		return e.version.String()
	case fullCommit.MatchString(e.ref):
		return e.ref[:12]
	}
	return e.ref
}

func (e entry) String() string { return strings.TrimSpace(e.name.String() + " " + e.at()) }

var rubyEscapes = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

func formatPuppetfile(lock []entry) []byte {
	text := fmt.Appendf(nil, "# Made from `modules` in %s. Edit that, and not this file.\n\nmoduledir '%s'\n\n", projectFileName, moduleDirName)
	for _, e := range lock {
		if e.git == "" {
			text = fmt.Appendf(text, "mod '%s', '%s'\n", e.name, e.version)
		} else {
			text = fmt.Appendf(text, "mod '%s',\n  git: '%s',\n  ref: '%s'\n", e.name.Module, rubyEscapes.Replace(e.git), rubyEscapes.Replace(e.ref))
		}
	}
	return text
}

// A Puppetfile is Ruby. These patterns read the declarations that it usually holds, and nothing is run.
const (
	// gapPattern is the space after a comma, where a line may end.
	gapPattern   = `(?:\s|\\\n|#.*)*`
	valuePattern = `('(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n#]|#[^"\\\n{$@])*"|:\w+|true\b|false\b)`
)

var (
	blank     = regexp.MustCompile(`\A(?:[\s;]|#.*|(?ms:^=begin\b.*?^=end\b))*`)
	directive = regexp.MustCompile(`\A(forge|moduledir)\b[ \t(]*([^;\n]*)`)
	modStart  = regexp.MustCompile(`\Amod[ \t]*(?:\(` + gapPattern + `)?` + valuePattern)
	argument  = regexp.MustCompile(`\A[ \t]*,` + gapPattern + `(?:\{` + gapPattern + `)?(?:(?::(\w+)[ \t]*=>|(\w+):)` + gapPattern + `)?` + valuePattern)
	modEnd    = regexp.MustCompile(`\A(?:,?` + gapPattern + `[})])*[ \t]*(?:#.*|;|\n|\z)`)
	escaped   = regexp.MustCompile(`\\([\\'])`)
)

func unquote(value string) string {
	if value[0] == '\'' || value[0] == '"' {
		return escaped.ReplaceAllString(value[1:len(value)-1], "$1")
	}
	return value
}

func readPuppetfile(path string, warn yamlfile.Warn) (lock []entry, err error) {
	raw, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	rest, line := string(textfile.WithLF(raw)), 1
	take := func(pattern *regexp.Regexp) []string {
		match := pattern.FindStringSubmatch(rest)
		if match != nil {
			rest, line = rest[len(match[0]):], line+strings.Count(match[0], "\n")
		}
		return match
	}
	wrong := func(line int, err error) error {
		return fault.New("bolt/puppetfile-parsing", "%s:%d: %v.", path, line, err).With("path", path)
	}
	seen := map[string]bool{}
	for take(blank); rest != ""; take(blank) {
		first := line
		if setting := take(directive); setting != nil {
			warnOfDirective(fmt.Sprintf("%s:%d", path, first), setting[1], setting[2], warn)
			continue
		}
		start, options := take(modStart), map[string]string{}
		for option := take(argument); option != nil; option = take(argument) {
			options[cmp.Or(option[1], option[2], "version")] = unquote(option[3])
		}
		if start == nil || take(modEnd) == nil {
			return nil, wrong(line, errors.New("this is not a declaration such as mod 'OWNER/NAME', '1.2.3' or mod 'NAME', git: 'URL', ref: 'REF'. "+
				"Rivet does not run a Puppetfile's Ruby, so write the values out"))
		}
		e, err := newEntry(unquote(start[1]), options)
		if err == nil && seen[e.name.Module] {
			err = fmt.Errorf("there is already a module named %s. Remove one", e.name.Module)
		}
		if err != nil {
			return nil, wrong(first, err)
		}
		lock, seen[e.name.Module] = append(lock, e), true
	}
	return lock, nil
}

var publicForge = regexp.MustCompile(`\bforge(api)?\.puppet(labs)?\.com\b`)

func warnOfDirective(place, name, value string, warn yamlfile.Warn) {
	switch {
	case name == "moduledir" && !strings.Contains(value, moduleDirName):
		warn.Printf("%s: moduledir is ignored. Modules go to %s.", place, moduleDirName)
	case name == "forge" && !publicForge.MatchString(value):
		warn.Printf("%s: forge is ignored, as in Bolt. Name a mirror in module-install.forge.baseurl.", place)
	}
}

var knownOptions = []string{"version", "type", "source", "git", "ref", "tag", "commit", "branch", "default_branch", "local", "exclude_spec"}

func newEntry(title string, options map[string]string) (e entry, err error) {
	name, ok := forge.ParseName(title)
	if !ok {
		return e, fmt.Errorf("%q is not %s", title, nameRule)
	}
	for _, key := range slices.Sorted(maps.Keys(options)) {
		if !slices.Contains(knownOptions, key) {
			return e, fmt.Errorf("%s has the option %s, which Rivet does not support. It installs Forge and git modules to %s", name, key, moduleDirName)
		}
	}
	e.name = name
	_, hasGit := options["git"]
	switch kind, version := options["type"], options["version"]; {
	case options["local"] == "true":
		e.local = true
	case hasGit || kind == "git":
		e.git, e.fallback = cmp.Or(options["git"], options["source"]), options["default_branch"]
		e.ref = cmp.Or(options["commit"], options["tag"], options["ref"], options["branch"], version, e.fallback, "HEAD")
		if e.ref == ":control_branch" { // Only r10k's environments have one.
			e.ref = cmp.Or(e.fallback, e.ref)
		}
		err = cmp.Or(checkGit(e.git, e.ref), checkGit(e.git, cmp.Or(e.fallback, e.ref)))
	case kind != "" && kind != "forge":
		err = fmt.Errorf("%s has the type %s, and Rivet installs only Forge and git modules", name, kind)
	case name.Owner == "":
		err = fmt.Errorf("the Forge module %s has no owner. Write OWNER/%[1]s", name)
	case version == ":latest":
		e.latest = true
	case version != "":
		if e.version, err = forge.ParseVersion(version); err != nil {
			err = fmt.Errorf("%s has the version %q, which is not one such as 1.2.3. A range belongs in %s", name, version, projectFileName)
		}
	}
	return e, err
}

// satisfies refuses a Puppetfile that cannot be the lock of these modules, so that it is never overwritten unasked.
func satisfies(path string, lock []entry, specs []spec) error {
	const advice = "Run `starter module install --force` to choose the versions anew and overwrite it, " +
		"or `starter module install --no-resolve` to install it as it is."
	var missing, loose []string
	for _, s := range specs {
		if _, ok := s.lockedIn(lock); !ok {
			missing = append(missing, s.String())
		}
	}
	for _, e := range lock {
		if e.git == "" && e.version == nil {
			loose = append(loose, e.name.String())
		}
	}
	switch {
	case missing != nil:
		return fault.New("bolt/missing-module-specs", "%s has nothing that satisfies these modules of the project:\n  %s\n%s", path, strings.Join(missing, "\n  "), advice)
	case loose != nil:
		return fault.New("bolt/missing-module-version-specs", "%s gives no version for %s.\n%s", path, strings.Join(loose, ", "), advice)
	}
	return nil
}
