package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/transfer"
	"github.com/rivet/rivet/internal/report"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

// listUpload turns the path of an upload, which workers on other machines cannot read, into a list
// of its files. The source has no entries if there is nothing to carry to them.
func (c *Client) listUpload(request *record.Request) (source transfer.Source, err error) {
	if request.SourcePath == "" || c.Engine.Identity().Local {
		return source, nil
	}
	source, err = transfer.List(request.SourcePath)
	request.SourcePath, request.Files = "", source.Entries
	return source, err
}

// placeWithUpload is Place for an order whose files go through the store. The request is stored
// first, so that prune finds the files of a caller who was killed midway.
func (o Order) placeWithUpload(ctx context.Context, records *store.Store, source transfer.Source) (string, json.RawMessage, error) {
	if len(source.Entries) == 0 {
		return o.Place(ctx, records, "")
	}
	if err := source.Pin(ctx); err != nil {
		return "", nil, err
	}
	for i, entry := range source.Entries {
		if !utf8.ValidString(entry.Path) {
			// No path begins with a slash.
			source.Entries[i].Blob = fmt.Sprint("/", i)
		}
	}
	o.Request.Files, o.Request.FilesOwner = source.Entries, store.NewRequestID()
	id, input, err := o.Place(ctx, records, "")
	for _, entry := range source.Entries {
		if err == nil && !entry.Mode.IsDir() {
			err = source.Read(entry, func(content io.Reader) error {
				return records.PutStream(ctx, store.OfRequest(id), cmp.Or(entry.Blob, entry.Path), content)
			})
		}
	}
	if err != nil {
		dropRequest(ctx, records, id)
	}
	return id, input, err
}

// dropRequest gives back the space of a request that no run will use. If it cannot, prune will.
func dropRequest(ctx context.Context, records *store.Store, id string) {
	const patience = 10 * time.Second
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer stop()
	_ = records.DropRequest(ctx, id)
}

// withoutVersions leaves what says which files are meant, so that a run is found again by the
// command that made it.
func withoutVersions(files []record.FileEntry) []record.FileEntry {
	files = slices.Clone(files)
	for i := range files {
		files[i].Digest, files[i].Blob = "", ""
	}
	return files
}

// FetchDownloads writes out the files that workers on other machines left in the store.
func (c *Client) FetchDownloads(ctx context.Context, r *report.Report) error {
	if r.Run.Command != wire.Download || !r.Run.Resolved {
		return nil
	}
	spec, err := c.Store.Spec(ctx, r.Run.ID)
	if err != nil {
		return err
	}
	for _, item := range r.Items {
		result, err := r.Result(ctx, item)
		if err != nil {
			return err
		}
		if err := transfer.Save(transfer.TargetDir(spec.Destination, item.Target), func(write transfer.Sink) error {
			for _, entry := range result.Files {
				var content io.Reader
				if !entry.Mode.IsDir() {
					content = c.Store.OpenStream(ctx, store.OfRun(r.Run.ID), transfer.StoredName(item.Position, entry))
				}
				if err := write(entry, content); err != nil {
					return err
				}
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}
