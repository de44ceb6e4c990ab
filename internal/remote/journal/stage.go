package journal

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/remote/shellquote"
)

// Small text files ride inside a script, which saves two round trips each.
const (
	maxInlineFile   = 64 << 10
	maxInlineScript = 1 << 20
)

// stage puts the job's files on the target.
func (r *remote) stage(ctx context.Context, work job.Job, missing map[string]bool) error {
	if err := checkLaunchable(work); err != nil {
		return err
	}
	batch := &batch{remote: r}
	for _, file := range work.Cached {
		if !missing[file.Path] {
			continue
		}
		// The rename keeps a half-sent file from passing for a cached one.
		final := `"$rv_home"/cache/` + shellquote.Word(file.Path)
		partial := final + "." + newToken()
		if err := batch.putCached(ctx, partial, file); err != nil {
			return err
		}
		batch.must(fault.CodeMove, "mv -f "+partial+" "+final)
	}
	if work.WorkDir != "" {
		if err := batch.fill(ctx, work); err != nil {
			return err
		}
	}
	return batch.flush(ctx)
}

// batch gathers commands into one exchange, which stops at the first that fails.
type batch struct {
	remote *remote
	script strings.Builder
}

func (b *batch) must(code fault.Code, command string) {
	fmt.Fprintf(&b.script, "must %s %s &&\n", code, command)
}

func (b *batch) flush(ctx context.Context) error {
	if b.script.Len() == 0 {
		return nil
	}
	defer b.script.Reset()
	_, err := b.remote.Do(ctx, b.script.String()+":")
	return err
}

func (b *batch) fill(ctx context.Context, work job.Job) error {
	b.must(fault.CodeTmpdir, shellquote.Join("rv_stage", work.WorkDir))
	made := map[string]bool{path.Clean(work.WorkDir): true}
	for _, file := range work.Files {
		full := path.Join(work.WorkDir, file.Path)
		directory := path.Dir(full)
		if file.Mode.IsDir() {
			directory = full
		}
		if !made[directory] {
			made[directory] = true
			b.must(fault.CodeWrite, shellquote.Join("mkdir", "-p", directory))
		}
		if !file.Mode.IsDir() {
			if err := b.put(ctx, shellquote.Word(full), file); err != nil {
				return err
			}
		}
		b.setMode(full, file)
		if len(work.Argv) > 0 && work.Argv[0] == full {
			b.must(fault.CodeTmpdir, shellquote.Join("rv_executable", full))
		}
	}
	return nil
}

func (b *batch) setMode(full string, file job.File) {
	mode := file.Mode.Perm()
	if file.Executable || file.Mode.IsDir() {
		mode |= 0o700
	}
	if mode != 0 {
		b.must(fault.CodeWrite, fmt.Sprintf("chmod %o %s", mode, shellquote.Word(full)))
	}
}

func (b *batch) put(ctx context.Context, quotedPath string, file job.File) error {
	var content io.Reader = bytes.NewReader(file.Content)
	size := int64(len(file.Content))
	if file.Open != nil {
		source, err := file.Open()
		if err != nil {
			return fault.New(fault.TaskFile, "Could not read %s: %v", file.Path, err).WithCode(fault.CodeWrite)
		}
		defer source.Close()
		content, size = source, file.Size
	}
	if size <= maxInlineFile {
		small := make([]byte, size)
		if _, err := io.ReadFull(content, small); err != nil {
			return fault.New(fault.TaskFile, "Could not read %s: %v", file.Path, err).WithCode(fault.CodeWrite)
		}
		if utf8.Valid(small) && bytes.IndexByte(small, 0) < 0 {
			b.must(fault.CodeWrite, "rv_write "+quotedPath+" "+shellquote.Word(string(small)))
			if b.script.Len() < maxInlineScript {
				return nil
			}
			return b.flush(ctx)
		}
		content = bytes.NewReader(small)
	}
	if err := b.flush(ctx); err != nil {
		return err
	}
	return b.remote.Send(ctx, quotedPath, content, size)
}
