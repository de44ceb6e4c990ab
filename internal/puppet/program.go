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

	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/remote/ruby"
)

//go:embed launch.sh
var launcher string

//go:embed ruby
var sources embed.FS

// agentProgram runs on targets.
func agentProgram() job.File {
	return program("archive", "shelf", "bundle", "device", "facts", "lock", "apply", "agent")
}

// compilerProgram runs on this machine.
func compilerProgram() job.File {
	return program("tuning/preload", "compilation", "manifests", "secrets", "project", "compiler")
}

// program joins Ruby files into one, so that a target caches and checks a single file.
func program(parts ...string) job.File { return programWith(nil, parts...) }

func programWith(last []byte, parts ...string) job.File {
	shared := []string{
		"header", "text", "channel", "runtime",
		"tuning/collector", "tuning/bytecode", "tuning/autoload", "tuning/augeas", "tuning/blocklist", "tuning/order",
	}
	var text []byte
	for _, part := range slices.Concat(shared, parts) {
		source, err := sources.ReadFile("ruby/" + part + ".rb")
		if err != nil {
			panic(err) // the files are embedded, so only a misspelt name gets here
		}
		text = append(text, source...)
	}
	text = append(text, last...)
	return job.File{Path: digest(text) + ".rb", Content: text}
}

// launch is the command that runs a cached program, with the given Ruby or else one that it finds.
func launch(program job.File, interpreter []string) []string {
	return slices.Concat([]string{"/bin/sh", "-c", ruby.Finder + launcher, "rivet-puppet", program.Path}, interpreter)
}

func digest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}
