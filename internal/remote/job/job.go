// Package job describes a process to run on a target, apart from how it gets there.
//
// Tasks, hooks, Puppet and Terraform build a Job and read its Outcome. The journal runs it.
package job

import (
	"crypto/rand"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/rivet/rivet/internal/bolt/target"
)

// MaxOutput bounds stdout and stderr together, for one target.
const MaxOutput = 16 << 20

// MaxArgument is Linux's limit for one argument or NAME=value, with its terminator.
const MaxArgument = 128 << 10

// SignalBase plus n is the exit code of a process that died of signal n.
const SignalBase = 128

// CacheVariable is set for a job with Cached files. It names the private directory that holds
// them, which the job may also use for derived files. Entries unused for a month are removed.
const CacheVariable = "RIVET_CACHE"

// Job is one process. Env and Stdin may hold secrets: they reach neither a command line nor the
// target's disk. Argv and Script show in process lists.
type Job struct {
	// Argv runs without a shell. If it is empty, the user's shell runs Script.
	Argv   []string
	Script string

	Env   map[string]string
	Stdin []byte
	// Dir is the working directory; empty means the user's home, or the worker's own locally.
	Dir string

	// WorkDir is made privately, filled with Files, and removed when the process ends.
	WorkDir string
	Files   []File

	// Cached files are sent only if the target lacks them, so each Path must be a digest of
	// the content.
	Cached []File
}

// File is a file to place on the target, at a relative slash-separated path.
type File struct {
	Path       string
	Content    []byte
	Executable bool

	// Open, if set, supplies Size bytes in place of Content, for files too large to hold.
	Open func() (io.ReadCloser, error)
	Size int64
	// Mode, if set, is given to the file; a directory's mode makes a directory.
	Mode fs.FileMode
}

// Outcome is how a process ended. Death by signal n is exit code 128+n.
type Outcome struct {
	Stdout, Stderr []byte
	ExitCode       int
	// Truncated says that output past MaxOutput was cut.
	Truncated bool
}

// NewWorkDir picks an unguessable directory under the target's tmpdir, or its script-dir.
func NewWorkDir(options target.Options) string {
	parent, name := options.Tmpdir, options.ScriptDir
	if parent == "" {
		parent = "/tmp"
	}
	if name == "" {
		name = "rivet-" + strings.ToLower(rand.Text())
	}
	return path.Join(parent, name)
}
