// Package language holds the Ruby that gives Puppet's evaluator Bolt's plan language. Like the
// files of package puppet, after which they load, these are joined into one program.
package language

import "embed"

//go:embed common evaluator yaml
var sources embed.FS

// Common is the data types, the codec of values, and the functions that manifests may call too.
// It needs no evaluator.
func Common() []byte {
	return join("common/", "errors", "target", "result", "result_set", "container_result", "resource", "types", "plain", "codec", "scope_codec",
		"functions", "controller", "puppetdb")
}

// Evaluator is the program that runs a plan.
func Evaluator() []byte {
	return append(withYAML(), join("evaluator/",
		"link", "world", "branch", "scheduler", "recording", "retry", "plans", "arguments", "outcome", "action",
		"functions/actions", "functions/container", "functions/builtin", "functions/inventory", "functions/control", "functions/output", "functions/prompt",
		"apply", "functions/resources",
		"description", "lookup", "main")...)
}

// withYAML adds what reads the files of plans, and runs those that are YAML.
func withYAML() []byte {
	return append(Common(), join("yaml/", "source", "expression", "document", "resources", "step", "definition")...)
}

func join(dir string, names ...string) (text []byte) {
	for _, name := range names {
		source, err := sources.ReadFile(dir + name + ".rb")
		if err != nil {
			panic(err) // the files are embedded, so only a misspelt name gets here
		}
		text = append(text, source...)
	}
	return text
}
