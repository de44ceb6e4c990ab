package step

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/remote/shell"
	"github.com/rivet/rivet/internal/remote/transfer"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/store"
)

type uploadSource struct {
	entries []record.FileEntry
	// path is empty if the files came through the store.
	path string
}

func listUpload(part *scope.Part) (source uploadSource, err error) {
	if part.Spec.Object == "" || part.Spec.Destination == "" {
		return source, fault.New(fault.Usage, "An upload needs a source and a destination.")
	}
	if len(part.Request.Files) > 0 {
		return uploadSource{entries: part.Request.Files}, nil
	}
	content, err := part.Root.Content()
	if err != nil {
		return source, err
	}
	if source.path, err = content.FindFile(cmp.Or(part.Request.SourcePath, part.Spec.Object)); err == nil {
		source.entries, err = transfer.List(source.path)
	}
	return source, err
}

func uploadFile(ctx context.Context, v *visit) error {
	v.object = v.part.Spec.Object
	source, err := scope.Once(v.part, listUpload)
	if err != nil {
		return err
	}
	open := func(entry record.FileEntry) (io.ReadCloser, error) {
		if source.path != "" {
			return os.Open(transfer.LocalPath(source.path, entry.Path))
		}
		return io.NopCloser(v.store.OpenStream(ctx, store.OfRequest(v.part.Request.FilesOwner), entry.Path)), nil
	}
	upload := transfer.UploadJob(v.host, source.entries, open, fromHome(v.part.Spec.Destination))
	return v.execute(ctx, v.operation(upload), func(ended journal.Result) (data.Map, *fault.Error) {
		if ended.ExitCode != 0 {
			return nil, fault.New(fault.TaskFile, "Could not move the upload to %s: %s", v.part.Spec.Destination,
				strings.TrimSpace(string(ended.Stderr))).WithCode(fault.CodeMove)
		}
		return data.Map{"_output": fmt.Sprintf("Uploaded '%s' to '%s:%s'", v.part.Spec.Object, v.hostName(), v.part.Spec.Destination)}, nil
	})
}

// fromHome reads "~/x" as a shell would: a session starts in the user's home.
func fromHome(remotePath string) string {
	if rest, inHome := strings.CutPrefix(remotePath, "~/"); inHome {
		return "./" + rest
	}
	return remotePath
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
	sink := func(entry record.FileEntry, content io.Reader) error {
		if stored = append(stored, entry); content == nil {
			return nil
		}
		return v.store.PutStream(ctx, store.OfRun(v.part.Run.ID), transfer.StoredName(v.entry.Position, entry), content)
	}
	if !v.part.Request.DownloadToStore {
		dir = v.part.Root.Site.Project.Path(dir)
		sink = transfer.IntoDir(dir)
	}

	bounded, stop := v.bounded(ctx, v.part.Spec.Timeout)
	defer stop()
	err := v.withShell(bounded, v.part.Spec.RunAs, func(failures int, err error) bool {
		return fault.IsTransient(err) && failures < v.part.Spec.RetriesOrDefault()
	}, func(remote *shell.Shell) error {
		stored = nil
		return transfer.Download(bounded, remote, fromHome(v.part.Spec.Object), sink)
	})
	if err != nil {
		return fault.CauseOr(bounded, err)
	}
	result := v.result(data.Map{
		"path":    filepath.Join(dir, path.Base(v.part.Spec.Object)),
		"_output": fmt.Sprintf("Downloaded '%s:%s' to '%s'", v.hostName(), v.part.Spec.Object, dir),
	}, nil)
	result.Files = stored
	return v.keep(ctx, result)
}

// withShell runs a harmless conversation with the host, again for as long as worthRetrying says.
func (v *visit) withShell(ctx context.Context, runAs string, worthRetrying func(failures int, err error) bool, talk func(*shell.Shell) error) error {
	for failures := 0; ; failures++ {
		remote, err := shell.Open(ctx, v.runner.Pool, v.host, runAs)
		if err == nil {
			err = talk(remote)
			remote.Close()
		}
		if err == nil || !worthRetrying(failures, err) {
			return err
		}
		const doublings = 2
		if err := scope.Sleep(ctx, time.Second/2<<min(failures, doublings)); err != nil {
			return err
		}
	}
}
