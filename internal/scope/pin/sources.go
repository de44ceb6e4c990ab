package pin

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/data"
)

// moduleEntries are what Puppet and Bolt read of a module. A project is a module too, and the rest
// of its directory may be anything: Terraform's providers, downloads, Rivet's own state.
var moduleEntries = []string{
	"manifests", "plans", "tasks", "scripts", "functions", "types", "templates", "files", "lib", "facts.d",
	"hiera.yaml", "metadata.json", "bolt_plugin.json",
}

func moduleSources(dir string) []string {
	var sources []string
	for _, name := range moduleEntries {
		sources = append(sources, filepath.Join(dir, name))
	}
	return append(sources, hieraSources(filepath.Join(dir, "hiera.yaml"))...)
}

var interpolation = regexp.MustCompile(`%\{[^}]*\}`)

// hieraSources returns a Hiera configuration and the data that it can reach. The compiler reports
// one that is malformed.
func hieraSources(path string) []string {
	if path == "" {
		return nil
	}
	sources := []string{path}
	document, err := yamlfile.Load(path, nil)
	if err != nil {
		return sources
	}
	config, _ := document.Map()
	defaults, _ := config["defaults"].(data.Map)
	usual := cmp.Or(text(defaults["datadir"]), "data")
	levels := []any{data.Map{}} // Stands for the hierarchy that Hiera assumes if there is none.
	for _, key := range []string{"hierarchy", "plan_hierarchy", "default_hierarchy"} {
		listed, _ := config[key].([]any)
		levels = append(levels, listed...)
	}
	for _, level := range levels {
		fields, _ := level.(data.Map)
		for _, pattern := range levelPatterns(cmp.Or(text(fields["datadir"]), usual), fields) {
			matches, _ := filepath.Glob(filepath.Join(globEscaper.Replace(filepath.Dir(path)), interpolation.ReplaceAllString(pattern, "*")))
			sources = append(sources, matches...)
		}
	}
	return sources
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// levelPatterns is the whole data directory, unless that holds the configuration and so much else.
func levelPatterns(datadir string, level data.Map) (patterns []string) {
	if filepath.IsAbs(datadir) {
		return nil // Hiera would not look for it in the mirror.
	}
	if name := filepath.Base(filepath.Clean(datadir)); name != "." && name != ".." {
		return []string{datadir}
	}
	for _, key := range []string{"path", "paths", "glob", "globs"} {
		for path := range data.Texts(level[key]) {
			first, _, _ := strings.Cut(path, "/")
			if first != "" && first != "." && first != ".." && first != "**" && interpolation.ReplaceAllString(first, "") != "" {
				patterns = append(patterns, filepath.Join(datadir, first))
			}
		}
	}
	return patterns
}

func text(value any) string {
	found, _ := value.(string)
	return found
}
