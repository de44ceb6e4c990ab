package transfer

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/shell"
	"github.com/rivet/rivet/internal/remote/shellquote"
)

// Sink receives a download's entries, each directory before what it holds. Content is nil for a
// directory. If content gives an error, the Sink returns it, and the entry may come again.
type Sink func(entry record.FileEntry, content io.Reader) error

// Fetched tells what a download held.
type Fetched struct {
	// Name is that of the file or directory itself.
	Name string
	// LeftOut are neither files nor directories, nor links to either.
	LeftOut []string
	// Growing were being added to. Each is whole up to where it ended when it was last read.
	Growing []string
}

// Warnings says what the download lacks.
func (f Fetched) Warnings(targetName string) (warnings []string) {
	if len(f.LeftOut) > 0 {
		warnings = append(warnings, fmt.Sprintf("The download from %s leaves out broken links, pipes, sockets and devices: %s.",
			targetName, firstFew(f.LeftOut)))
	}
	if len(f.Growing) > 0 {
		warnings = append(warnings, fmt.Sprintf("The download from %s lacks the end of what was still being written: %s.",
			targetName, firstFew(f.Growing)))
	}
	return warnings
}

func firstFew(names []string) string {
	const few = 5
	listed := strings.Trim(fmt.Sprintf("%q", names[:min(len(names), few)]), "[]")
	if len(names) > few {
		listed += fmt.Sprintf(" and %d more", len(names)-few)
	}
	return listed
}

type download struct {
	Fetched
	remote *shell.Shell
	sink   Sink
	// within is where the shell stands, as entries name it: the source itself, if a directory.
	within string
}

// Download reads a file or a directory from a target. The source may begin with "~" for the
// user's home.
func Download(ctx context.Context, remote *shell.Shell, source string, sink Sink) (Fetched, error) {
	source, err := fromHome(ctx, remote, source)
	if err != nil {
		return Fetched{}, err
	}
	source = path.Clean(source)
	d := &download{remote: remote, sink: sink, Fetched: Fetched{Name: path.Base(source)}}
	if !filepath.IsLocal(d.Name) || d.Name == "." {
		return Fetched{}, downloadError("%q names no file or directory of its own. Give its full path.", source)
	}
	remote.Define(stampFunctions)
	directories, files, err := d.list(ctx, source)
	if err != nil {
		return Fetched{}, err
	}
	for _, name := range directories {
		if err := sink(record.FileEntry{Path: path.Join(d.within, name), Mode: fs.ModeDir | 0o700}, nil); err != nil {
			return Fetched{}, err
		}
	}
	for some := range groups(files, maxArguments, argumentSize) {
		if err := d.fetchAll(ctx, some); err != nil {
			return Fetched{}, err
		}
	}
	return d.Fetched, nil
}

func fromHome(ctx context.Context, remote *shell.Shell, source string) (string, error) {
	if source != "~" && !strings.HasPrefix(source, "~/") {
		return source, nil
	}
	reply, err := remote.Do(ctx, `say home; printf %s "$HOME"`)
	home, _ := reply.Find("home")
	if err == nil && len(home.Body) == 0 {
		err = downloadError("The user has no HOME, so %s names nothing. Give its full path.", source)
	}
	return string(home.Body) + source[1:], err
}

// list leaves the shell inside a directory, so that all its files come from the same one even if
// another takes its name.
func (d *download) list(ctx context.Context, source string) (directories, files []string, err error) {
	start := source
	if !path.IsAbs(start) {
		start = "./" + start // Keeps cd from taking it for an option, or searching CDPATH.
	}
	const each = ` -exec printf '%%s\0' {} +`
	reply, err := d.remote.Do(ctx, fmt.Sprintf(`must %[1]s ls -dL %[2]s && if [ -d %[2]s ]; then
must %[1]s cd -P %[2]s && say directories && find -L . -type d`+each+` && say files && find -L . -type f`+each+` &&
say others && find -L . ! -type d ! -type f`+each+` && say listed
else must %[1]s cd -P %[3]s && say listed && [ -f %[4]s ] && say file; fi`,
		fault.CodeDownload, shellquote.Word(start), shellquote.Word(strings.TrimSuffix(start, d.Name)), shellquote.Word("./"+d.Name)))
	if err != nil {
		return nil, nil, err
	}
	if _, whole := reply.Find("listed"); !whole {
		return nil, nil, downloadError("Could not list all of %s. Check its permissions and links, or use --run-as.", source)
	}
	if _, isFile := reply.Find("file"); isFile {
		return nil, []string{"./" + d.Name}, nil
	}
	d.within = d.Name
	directories, files = namesIn(reply, "directories"), namesIn(reply, "files")
	for _, name := range namesIn(reply, "others") {
		d.LeftOut = append(d.LeftOut, path.Join(d.within, name))
	}
	switch all := slices.Concat(directories, files); {
	case len(all) == 0:
		return nil, nil, downloadError("%s is neither a file nor a directory.", source)
	case len(all) > MaxEntries:
		return nil, nil, fault.New(fault.Limit, "%s holds more than %d files. Download an archive instead.", source, MaxEntries)
	default:
		// The target chooses these names, and must not reach outside its own directory.
		if i := slices.IndexFunc(all, func(name string) bool { return !filepath.IsLocal(name) }); i >= 0 {
			return nil, nil, downloadError("The target listed %q, which is not inside %s.", all[i], source)
		}
	}
	return directories, files, nil
}

func namesIn(reply shell.Reply, tag string) []string {
	part, _ := reply.Find(tag)
	return strings.FieldsFunc(string(part.Body), func(r rune) bool { return r == 0 })
}

// remoteFile is a name, with the stamp that it had before it was read.
type remoteFile struct {
	name  string
	stamp stamp
}

func (d *download) fetchAll(ctx context.Context, names []string) error {
	if len(names) == 1 {
		return d.fetchAlone(ctx, names[0])
	}
	reply, err := d.remote.Do(ctx, "rv_stamps "+shellquote.Join(names...))
	if err != nil {
		return err
	}
	stamps := stampsIn(reply, len(names))
	files := make([]remoteFile, len(names))
	for i, name := range names {
		files[i] = remoteFile{name, stamps[i]}
	}
	for some := range groups(files, downloadChunk, func(file remoteFile) int64 { return file.stamp.size }) {
		if err := d.fetchTogether(ctx, some); err != nil {
			return err
		}
	}
	return nil
}

// fetchTogether reads files with one cat, and cuts them apart by their sizes. That holds only if
// none has changed, so it halves the group until the one that has is alone.
func (d *download) fetchTogether(ctx context.Context, files []remoteFile) error {
	if len(files) == 1 {
		return d.fetchAlone(ctx, files[0].name)
	}
	content, steady, err := d.concatenated(ctx, files)
	if err != nil {
		return err
	}
	if !steady {
		if err := d.fetchTogether(ctx, files[:len(files)/2]); err != nil {
			return err
		}
		return d.fetchTogether(ctx, files[len(files)/2:])
	}
	for _, file := range files {
		if err := d.sink(d.entry(file.name), bytes.NewReader(content[:file.stamp.size])); err != nil {
			return err
		}
		content = content[file.stamp.size:]
	}
	return nil
}

func (d *download) concatenated(ctx context.Context, files []remoteFile) (content []byte, steady bool, err error) {
	var names []string
	var before []stamp
	var size int64
	for _, file := range files {
		names, before, size = append(names, file.name), append(before, file.stamp), size+file.stamp.size
	}
	if slices.Contains(before, stamp{}) {
		return nil, false, nil
	}
	reply, err := d.remote.Do(ctx, fmt.Sprintf(`set -- %s; say content; { cat "$@" && printf + || printf !; } | head -c %d; rv_stamps "$@"`,
		shellquote.Join(names...), size+2))
	part, _ := reply.Find("content")
	content, succeeded := bytes.CutSuffix(part.Body, []byte("+"))
	return content, succeeded && int64(len(content)) == size && slices.Equal(before, stampsIn(reply, len(files))), err
}

func (d *download) entry(name string) record.FileEntry {
	return record.FileEntry{Path: path.Join(d.within, name), Mode: 0o600}
}

func downloadError(format string, args ...any) error {
	return fault.New(fault.TaskFile, format, args...).WithCode(fault.CodeDownload)
}
