package plan

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/record"
)

// Every run leaves traces of its calls in its log, since any run may be retried.

// strand is the name of a line of evaluation that does not change when calls are added to the plan.
type strand struct {
	name string
	// forks counts its branches by their titles.
	forks map[string]int
}

// strandOf returns the strand that made a call or a group.
func (e *evaluation) strandOf(id string) *strand {
	if owner := e.groups[id[:max(strings.LastIndex(id, "."), 0)]]; owner != nil {
		return &owner.strand
	}
	return &e.main
}

func (e *evaluation) nameStrand(g *group) {
	switch g.Kind {
	case "batch":
		g.strand.name = g.ID
	case "branch":
		parent := e.strandOf(g.ID)
		if parent.forks == nil {
			parent.forks = map[string]int{}
		}
		parent.forks[g.Title]++
		g.strand.name = fmt.Sprintf("%s/%q%d", parent.name, g.Title, parent.forks[g.Title])
	}
}

// outline is a file of plans, with a digest for each line.
type outline struct {
	text   []byte
	lines  []string
	copies map[string]int
	// steps counts the entries of lists, which in YAML is what calls are.
	steps int
}

func (e *evaluation) outlineOf(file string) *outline {
	if e.outlines[file] == nil {
		o := &outline{copies: map[string]int{}}
		o.text, _ = os.ReadFile(e.root.Pinned(file)) // One that is gone has no lines.
		for line := range bytes.Lines(o.text) {
			line = bytes.TrimSpace(line)
			digest := sha256.Sum256(line)
			o.lines = append(o.lines, hex.EncodeToString(digest[:8]))
			if o.copies[o.lines[len(o.lines)-1]]++; bytes.HasPrefix(line, []byte("-")) {
				o.steps++
			}
		}
		e.outlines[file] = o
	}
	return e.outlines[file]
}

// trace is nil for a call that has no role, and in a replay.
func (e *evaluation) trace(at callSite, role record.Role) *record.Trace {
	if role == "" || !e.log.isLive() {
		return nil
	}
	trace := &record.Trace{Role: role, Strand: e.strandOf(at.ID).name}
	if o := e.outlineOf(at.File); at.Line > 0 && at.Line <= len(o.lines) {
		trace.Text = o.lines[at.Line-1]
		trace.Copies = o.copies[trace.Text]
	}
	return trace
}

func (c functionCall) role() record.Role {
	switch name := strings.TrimPrefix(c.Function, "stdlib::"); {
	case c.Nature == hasEffect:
		return record.RoleEffect
	case c.Nature != reads:
		return record.RoleWrite
	case slices.Contains([]string{"Timestamp", "strftime", "time", "shuffle"}, name):
		return record.RoleValue
	case strings.HasPrefix(name, "file::") || name == "dir::children":
		return record.RoleRead
	}
	return ""
}

func (e *evaluation) traceAction(c call) *record.Trace {
	role := record.RoleChange
	if c.Function == "wait_until_available" || c.Function == "get_resources" {
		role = record.RoleLook
	}
	trace := e.trace(c.callSite, role)
	if trace == nil {
		return nil
	}
	o := e.outlineOf(c.File)
	if trace.Caught, trace.Kin = c.CatchErrors, o.steps; filepath.Ext(c.File) != ".yaml" {
		trace.Kin = bytes.Count(o.text, []byte(c.Function))
	}
	if shared, each := c.ownArguments(); each != nil {
		for _, own := range each {
			trace.Each = append(trace.Each, e.root.Store.Fingerprint([]byte(e.root.Unpin(fmt.Sprintf("%q %q %s %s", c.Object, c.RunAs, shared, own)))))
		}
	}
	if c.Function == "upload_file" {
		trace.Content = e.uploadDigest(c.Object)
	}
	return trace
}

// ownArguments splits those of run_task_with into what all targets share, and what each has.
func (c call) ownArguments() (shared map[string]json.RawMessage, each []json.RawMessage) {
	if c.Function != "run_task_with" || data.Decode(c.Arguments, &shared) != nil || data.Decode(shared["each"], &each) != nil {
		return nil, nil
	}
	delete(shared, "each")
	return shared, each
}

// uploadDigest is empty if the source cannot be read. Past its first megabytes, sizes and times stand for the content.
func (e *evaluation) uploadDigest(source string) string {
	if !filepath.IsAbs(source) {
		source, _ = e.realFile(source)
	}
	source, err := filepath.EvalSymlinks(source)
	if err != nil || source == "." {
		return ""
	}
	digest, read := sha256.New(), int64(0)
	if filepath.WalkDir(source, func(path string, _ fs.DirEntry, _ error) error {
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			return err
		}
		fmt.Fprintf(digest, "%q %d ", path[len(source):], info.Size())
		if read += info.Size(); read > maxHeld {
			fmt.Fprint(digest, info.ModTime().UnixNano())
			return nil
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.Copy(digest, file)
		return err
	}) != nil {
		return ""
	}
	return hex.EncodeToString(digest.Sum(nil)[:16])
}
