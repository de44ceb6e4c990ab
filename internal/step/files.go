package step

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/remote/shell"
	"github.com/rivet/rivet/internal/remote/transfer"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/store"
)

// pinnedUpload is the version of its source that a run sends to every target, from any worker.
type pinnedUpload []record.FileEntry

const pinnedUploadBlob = "upload"

// pinUpload returns the version on record. If there is none, that is the source as it is.
func pinUpload(ctx context.Context, part *scope.Part) (pinned pinnedUpload, err error) {
	if part.Spec.Object == "" || part.Spec.Destination == "" {
		return nil, fault.New(fault.Usage, "An upload needs a source and a destination.")
	}
	if len(part.Request.Files) > 0 {
		return part.Request.Files, nil
	}
	if held := heldFile(part); held != nil {
		return pinnedUpload{{Path: held.Name, Mode: held.Mode, Size: int64(len(held.Content))}}, nil
	}
	records, owner := part.Root.Store, store.Scratch(part.Run.ID)
	text, err := records.Blob(ctx, owner, pinnedUploadBlob)
	if errors.Is(err, store.ErrNotFound) {
		if text, err = describeUpload(ctx, part); err == nil {
			text, err = records.AddBlob(ctx, owner, pinnedUploadBlob, text)
		}
	}
	if err == nil {
		err = json.Unmarshal(text, &pinned)
	}
	return pinned, err
}

func heldFile(part *scope.Part) *record.HeldFile {
	if part.Request.Part == nil {
		return nil
	}
	return part.Request.Part.File
}

func describeUpload(ctx context.Context, part *scope.Part) ([]byte, error) {
	path, err := scope.Once(part, findUpload)
	if err != nil {
		return nil, err
	}
	source, err := transfer.List(string(path))
	if err == nil {
		err = source.Pin(ctx)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(source.Entries)
}

// uploadPath is where this worker has the source.
type uploadPath string

func findUpload(part *scope.Part) (uploadPath, error) {
	content, err := part.Root.Content()
	if err != nil {
		return "", err
	}
	path, err := content.FindFile(cmp.Or(part.Request.SourcePath, part.Spec.Object))
	return uploadPath(path), err
}

func checkUpload(ctx context.Context, part *scope.Part) error {
	_, err := pinUpload(ctx, part)
	return err
}

// openUpload looks for the source only when it is to be sent: a job that has begun needs none.
func (v *visit) openUpload(ctx context.Context) transfer.Opener {
	return func(entry record.FileEntry) (io.ReadCloser, error) {
		if held := heldFile(v.part); held != nil {
			return io.NopCloser(bytes.NewReader(held.Content)), nil
		}
		if request := v.part.Request; len(request.Files) > 0 {
			return io.NopCloser(v.store.OpenStream(ctx, store.OfRequest(request.FilesOwner), cmp.Or(entry.Blob, entry.Path))), nil
		}
		path, err := scope.Once(v.part, findUpload)
		if err != nil {
			return nil, err
		}
		return transfer.OnDisk(string(path))(entry)
	}
}

func uploadFile(ctx context.Context, v *visit) error {
	v.object = v.part.Spec.Object
	entries, err := scope.Once(v.part, func(part *scope.Part) (pinnedUpload, error) { return pinUpload(ctx, part) })
	if err != nil {
		return err
	}
	upload := transfer.NewUpload(v.host, transfer.Source{Entries: entries, Open: v.openUpload(ctx)}, v.part.Spec.Destination)
	op := v.operation(upload.Job)
	op.Fill = upload.Fill
	return v.execute(ctx, op, func(ended journal.Result) (data.Map, *fault.Error) {
		if ended.ExitCode != 0 {
			return nil, fault.New(fault.TaskFile, "Could not move the upload to %s: %s", v.part.Spec.Destination,
				strings.TrimSpace(string(ended.Stderr))).WithCode(fault.CodeMove)
		}
		return data.Map{"_output": fmt.Sprintf("Uploaded '%s' to '%s:%s'", v.part.Spec.Object, v.hostName(), v.part.Spec.Destination)}, nil
	})
}

func (v *visit) hostName() string { return cmp.Or(v.host.Options.Host, v.host.Name) }

func checkDownload(part *scope.Part) error {
	if part.Spec.Object == "" || part.Spec.Destination == "" {
		return fault.New(fault.Usage, "A download needs a source and a destination.")
	}
	return nil
}

// downloadFile changes nothing on the target, so it needs no journal.
func downloadFile(ctx context.Context, v *visit) error {
	v.object = v.part.Spec.Object
	dir := transfer.TargetDir(v.part.Spec.Destination, v.entry.Name)
	var stored []record.FileEntry
	receive := func(fill func(transfer.Sink) error) error {
		stored = nil
		return fill(v.intoStore(ctx, &stored))
	}
	if !v.part.Request.DownloadToStore {
		dir = v.part.Root.Site.Project.Path(dir)
		receive = func(fill func(transfer.Sink) error) error { return transfer.Save(dir, fill) }
	}

	bounded, stop := v.bounded(ctx, v.part.Spec.Timeout)
	defer stop()
	var fetched transfer.Fetched
	err := v.withShell(bounded, v.part.Spec.RunAs, func(failures int, err error) bool {
		return fault.IsTransient(err) && failures < v.part.Spec.RetriesOrDefault()
	}, func(remote *shell.Shell) error {
		return receive(func(sink transfer.Sink) (err error) {
			fetched, err = transfer.Download(bounded, remote, v.part.Spec.Object, sink)
			return err
		})
	})
	if err != nil {
		return fault.CauseOr(bounded, err)
	}
	for _, warning := range fetched.Warnings(v.entry.Name) {
		v.part.Root.Warn(warning)
	}
	result := v.result(data.Map{
		"path":    filepath.Join(dir, fetched.Name),
		"_output": fmt.Sprintf("Downloaded '%s:%s' to '%s'", v.hostName(), v.part.Spec.Object, dir),
	}, nil)
	result.Files = stored
	return v.keep(ctx, result)
}

// intoStore keeps a download for a caller on another machine, under names of its own, so that
// attempts which overlap cannot mix their versions.
func (v *visit) intoStore(ctx context.Context, stored *[]record.FileEntry) transfer.Sink {
	attempt := rand.Text()
	return func(entry record.FileEntry, content io.Reader) error {
		if content != nil {
			entry.Blob = fmt.Sprintf("download/%s/%d", attempt, len(*stored))
			if err := v.store.PutStream(ctx, store.OfRun(v.part.Run.ID), entry.Blob, content); err != nil {
				return err
			}
		}
		*stored = append(*stored, entry)
		return nil
	}
}

// withShell runs a harmless conversation with the host, again for as long as worthRetrying says.
func (v *visit) withShell(ctx context.Context, runAs string, worthRetrying func(failures int, err error) bool, talk func(*shell.Shell) error) error {
	failures := 0
	pauses := &backoff.ExponentialBackOff{InitialInterval: time.Second / 2, Multiplier: 2, MaxInterval: 2 * time.Second}
	_, err := backoff.Retry(ctx, func() (none struct{}, err error) {
		remote, err := shell.Open(ctx, v.runner.Pool, v.host, runAs)
		if err == nil {
			err = talk(remote)
			remote.Close()
		}
		if err != nil && !worthRetrying(failures, err) {
			err = backoff.Permanent(err)
		}
		failures++
		return none, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
	return err
}
