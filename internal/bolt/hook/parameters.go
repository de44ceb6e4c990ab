package hook

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rivet/rivet/internal/data"
)

// parameter is one option of a built-in hook.
type parameter struct {
	// expects describes a good value. Errors never quote the bad one, which may be a secret.
	expects string
	// fallback applies when the value is absent or null.
	fallback string
	read     func(value any) (text string, ok bool)
}

type parameters map[string]parameter

func (p parameters) has(name string) bool {
	_, ok := p[name]
	return ok
}

// bind checks the values and adds defaults. Its errors read as what "the hook" does.
func (p parameters) bind(values data.Map) (settings, error) {
	bound := settings{}
	for name, declared := range p {
		bound[name] = declared.fallback
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		declared, known := p[name]
		if !known {
			return nil, fmt.Errorf("has no parameter %q; it takes %s", name, strings.Join(slices.Sorted(maps.Keys(p)), ", "))
		}
		if values[name] == nil {
			continue
		}
		value, ok := declared.read(values[name])
		if !ok {
			return nil, fmt.Errorf("expects '%s' to be %s", name, declared.expects)
		}
		if value != "" {
			bound[name] = value
		}
	}
	return bound, nil
}

func flag(fallback string) parameter {
	return parameter{"true or false, without quotes", fallback, func(value any) (string, bool) {
		set, ok := value.(bool)
		return strconv.FormatBool(set), ok
	}}
}

func count(fallback string) parameter {
	return parameter{"a whole number from 0 to 65535", fallback, func(value any) (string, bool) {
		number, _ := value.(json.Number)
		_, err := strconv.ParseUint(string(number), 10, 16)
		return string(number), err == nil
	}}
}

// text takes a string that matches the pattern. An empty string counts as absent, as it does in
// the modules' own tasks.
func text(pattern, expects, fallback string) parameter {
	return parameter{expects, fallback, func(value any) (string, bool) {
		given, ok := value.(string)
		return given, ok && regexp.MustCompile(`^(`+pattern+`)?$`).MatchString(given)
	}}
}

func version() parameter {
	return text(`latest|[0-9][0-9A-Za-z.+~_-]*`, "'latest' or a version in quotes, such as '8.10.0'", "")
}

func packageName(fallback string) parameter {
	return text(`[0-9A-Za-z][0-9A-Za-z.+_-]*`, "a package name", fallback)
}

// credential refuses what the repositories' configuration files cannot hold.
func credential(fallback string) parameter {
	return text(`[!#-~]+`, "a string without spaces, line breaks or double quotes", fallback)
}

func unused() parameter {
	return parameter{"a string", "", func(value any) (string, bool) {
		_, ok := value.(string)
		return "", ok
	}}
}

func source(fallback string) parameter {
	return parameter{"a URL such as https://mirror.example.com/puppet", fallback, func(value any) (string, bool) {
		given, ok := value.(string)
		if given == "" {
			return "", ok
		}
		address, err := url.Parse(given)
		if err != nil || strings.ContainsAny(given, ` "\`) {
			return "", false
		}
		remote := slices.Contains([]string{"http", "https", "ftp"}, address.Scheme) && address.Host != ""
		return strings.TrimRight(given, "/"), remote || address.Scheme == "file"
	}}
}
