package transfer

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/remote/shell"
	"github.com/rivet/rivet/internal/remote/shellquote"
)

const (
	// maxPrinted fits one argument with every byte escaped, for a shell whose printf is a program.
	maxPrinted = 30 << 10
	maxScript  = 1 << 20
)

//go:embed place.sh
var placeSource string

var placeScript = regexp.MustCompile(`(?m)^#.*\n`).ReplaceAllString(placeSource, "")

// Upload is one source on its way to one target. Fill stages it in the target's tmpdir, and only
// then does Job move it into place.
type Upload struct {
	Job    job.Job
	source Source
}

// NewUpload prepares an upload. A destination may begin with "~" for the user's home.
func NewUpload(host *target.Target, source Source, destination string) Upload {
	staging := job.NewWorkDir(host.Options)
	parent, _ := path.Split(strings.TrimRight(destination, "/"))
	return Upload{source: source, Job: job.Job{WorkDir: staging, Argv: []string{
		"/bin/sh", "-c", placeScript, "rivet-upload",
		path.Join(staging, source.Entries[0].Path), destination, parent, ".rivet-upload-" + strings.ToLower(rand.Text()),
	}}}
}

// Fill sends the files to the job's directory. A target's tar is only the faster way.
func (u Upload) Fill(ctx context.Context, remote *shell.Shell) error {
	if len(u.source.Entries) > 1 {
		reply, err := remote.Do(ctx, "command -v tar && say tar")
		if err != nil {
			return err
		}
		if _, hasTar := reply.Find("tar"); hasTar {
			if err := u.fillWithTar(ctx, remote); !fault.Is(err, fault.TaskFile) {
				return err
			}
			remote.Define(shellquote.Join("rm", "-rf", "--", path.Join(u.Job.WorkDir, u.source.Entries[0].Path)))
		}
	}
	return u.fillWithShell(ctx, remote)
}

func (u Upload) fillWithTar(ctx context.Context, remote *shell.Shell) error {
	var size byteCount
	const block = 512
	for _, entry := range u.source.Entries {
		if err := tar.NewWriter(&size).WriteHeader(header(entry)); err != nil {
			return err
		}
		size += byteCount((entry.Size + block - 1) / block * block)
	}
	size += 2 * block // The end of an archive.

	// COPYFILE_DISABLE keeps macOS from taking a file named "._x" for attributes.
	unpack := "TAR_OPTIONS= COPYFILE_DISABLE=1 tar -xmpof - -C " + shellquote.Word(u.Job.WorkDir)
	return feed(ctx, remote, unpack, int64(size), func(stream io.Writer) error {
		archive, buffer := tar.NewWriter(stream), make([]byte, 32<<10)
		for _, entry := range u.source.Entries {
			err := archive.WriteHeader(header(entry))
			if err == nil && !entry.Mode.IsDir() {
				err = u.source.copy(archive, entry, buffer)
			}
			if err != nil {
				return err
			}
		}
		return archive.Close()
	})
}

// header is in GNU's format, which takes any bytes for a name and which every tar reads.
func header(entry record.FileEntry) *tar.Header {
	described := &tar.Header{Format: tar.FormatGNU, Name: "./" + entry.Path, Mode: int64(modeOnTarget(entry)), Size: entry.Size}
	if entry.Mode.IsDir() {
		described.Typeflag = tar.TypeDir
	}
	return described
}

func modeOnTarget(entry record.FileEntry) fs.FileMode {
	const othersWrite, ownersAll = 0o022, 0o700
	if entry.Mode.IsDir() {
		return entry.Mode.Perm()&^othersWrite | ownersAll
	}
	return entry.Mode.Perm() &^ othersWrite
}

type byteCount int64

func (c *byteCount) Write(chunk []byte) (int, error) {
	*c += byteCount(len(chunk))
	return len(chunk), nil
}

// fillWithShell starts no process for a small file: the shell's own printf writes it.
func (u Upload) fillWithShell(ctx context.Context, remote *shell.Shell) error {
	remote.Define(`rv_print() { printf "$2" >"$1" || { echo "Could not write $1. Is the disk full?"; return 1; }; }`)
	var directories []string
	byMode := map[fs.FileMode][]string{}
	for _, entry := range u.source.Entries {
		if byMode[modeOnTarget(entry)] = append(byMode[modeOnTarget(entry)], u.staged(entry)); entry.Mode.IsDir() {
			directories = append(directories, u.staged(entry))
		}
	}
	pending := &script{remote: remote}
	if err := pending.addForAll(ctx, "mkdir", directories); err != nil {
		return err
	}
	for _, entry := range u.source.Entries {
		if !entry.Mode.IsDir() {
			if err := u.write(ctx, pending, entry); err != nil {
				return err
			}
		}
	}
	for mode, paths := range byMode {
		if err := pending.addForAll(ctx, fmt.Sprintf("chmod %o", mode), paths); err != nil {
			return err
		}
	}
	return pending.run(ctx)
}

func (u Upload) staged(entry record.FileEntry) string {
	return shellquote.Word(path.Join(u.Job.WorkDir, entry.Path))
}

func (u Upload) write(ctx context.Context, pending *script, entry record.FileEntry) error {
	if entry.Size <= maxPrinted {
		var content strings.Builder
		if err := u.source.copy(&content, entry, make([]byte, entry.Size+1)); err != nil {
			return err
		}
		return pending.add(ctx, "rv_print "+u.staged(entry)+" '"+printfFormat(content.String())+"'")
	}
	if err := pending.run(ctx); err != nil {
		return err
	}
	return feed(ctx, pending.remote, "cat >"+u.staged(entry), entry.Size, func(stream io.Writer) error {
		return u.source.copy(stream, entry, make([]byte, 256<<10))
	})
}

// printfFormat is ASCII that makes printf write content, and that is safe in single quotes.
func printfFormat(content string) string {
	var format strings.Builder
	for i, b := range []byte(content) {
		if b < ' ' || b > '~' || b == '\'' || b == '\\' || b == '%' || i == 0 {
			format.Write([]byte{'\\', '0' + b>>6, '0' + b>>3&7, '0' + b&7})
		} else {
			format.WriteByte(b)
		}
	}
	return format.String()
}

// feed gives a command what produce writes. If that fails, the error is its own and not the
// shell's, so that a store which is down is told from a file which has changed.
func feed(ctx context.Context, remote *shell.Shell, command string, size int64, produce func(io.Writer) error) error {
	reader, writer := io.Pipe()
	defer reader.Close()
	failed := make(chan error, 1)
	go func() {
		buffered := bufio.NewWriterSize(writer, 64<<10)
		err := produce(buffered)
		if err == nil {
			err = buffered.Flush()
		}
		failed <- err
		writer.CloseWithError(err)
	}()
	err := remote.Feed(ctx, command, reader, size)
	if fault.Is(err, fault.File) {
		return cmp.Or(<-failed, err)
	}
	return err
}

// script gathers commands into few exchanges, each of which stops at the first that fails.
type script struct {
	remote *shell.Shell
	text   strings.Builder
}

func (s *script) add(ctx context.Context, command string) error {
	if fmt.Fprintf(&s.text, "must %s %s || return\n", fault.CodeWrite, command); s.text.Len() < maxScript {
		return nil
	}
	return s.run(ctx)
}

func (s *script) addForAll(ctx context.Context, command string, words []string) error {
	for some := range groups(words, maxArguments, argumentSize) {
		if err := s.add(ctx, command+" "+strings.Join(some, " ")); err != nil {
			return err
		}
	}
	return nil
}

func (s *script) run(ctx context.Context) error {
	if s.text.Len() == 0 {
		return nil
	}
	defer s.text.Reset()
	_, err := s.remote.Do(ctx, "rv_batch() {\n"+s.text.String()+"}\nrv_batch")
	return err
}
