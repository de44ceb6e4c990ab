// Package puppet gathers facts, compiles catalogs and applies them, with real Puppet.
//
// Work on a target is a job.Job that runs a small Ruby program of ours, and a function that reads
// the Outcome. Catalogs are compiled on this machine by a Compiler.
package puppet

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"slices"
	"sync"

	"github.com/rivet/rivet/internal/plan/language"
	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/remote/ruby"
)

//go:embed launch.sh
var launcher string

//go:embed ruby
var sources embed.FS

// agentProgram runs on targets.
var agentProgram = sync.OnceValue(func() job.File {
	return program(join("archive", "shelf", "bundle", "device", "facts", "resources", "lock", "apply", "agent"))
})

// compilerProgram runs on this machine.
func compilerProgram() job.File {
	return program(language.Common(), join("tuning/preload", "boltlib", "compilation", "manifests", "secrets", "project", "compiler"))
}

// program makes one file of some Ruby, so that a target caches and checks only that.
func program(own ...[]byte) job.File {
	text := append(join(
		"header", "text", "channel", "standby", "runtime",
		"tuning/collector", "tuning/bytecode", "tuning/autoload", "tuning/augeas", "tuning/blocklist", "tuning/order",
		"tuning/query", "tuning/spawn", "tuning/gems", "tuning/search",
	), slices.Concat(own...)...)
	return job.File{Path: digest(text) + ".rb", Content: text}
}

func join(names ...string) (text []byte) {
	for _, name := range names {
		source, err := sources.ReadFile("ruby/" + name + ".rb")
		if err != nil {
			panic(err) // the files are embedded, so only a misspelt name gets here
		}
		text = append(text, source...)
	}
	return text
}

// launch is the command that runs a cached program, with the given Ruby or else one that it finds.
func launch(program job.File, interpreter []string) []string {
	return slices.Concat([]string{"/bin/sh", "-c", ruby.Finder + launcher, "rivet-puppet", program.Path}, interpreter)
}

func digest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}
