package client

import (
	"context"
	"io"
	"os"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/transfer"
	"github.com/rivet/rivet/internal/report"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

// StoreUpload copies the caller's files into the store, for workers on other machines.
func (c *Client) StoreUpload(ctx context.Context, request *record.Request) (err error) {
	source := request.SourcePath
	if request.Files, err = transfer.List(source); err != nil {
		return err
	}
	request.SourcePath, request.FilesOwner = "", store.NewRequestID()
	for _, entry := range request.Files {
		if entry.Mode.IsDir() {
			continue
		}
		file, err := os.Open(transfer.LocalPath(source, entry.Path))
		if err != nil {
			return fault.New(fault.File, "Could not read the upload: %v", err)
		}
		err = c.Store.PutStream(ctx, store.OfRequest(request.FilesOwner), entry.Path, file)
		_ = file.Close()
		if err != nil {
			return err
		}
	}
	return nil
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
		write := transfer.IntoDir(transfer.TargetDir(spec.Destination, item.Target))
		for _, entry := range result.Files {
			var content io.Reader
			if !entry.Mode.IsDir() {
				content = c.Store.OpenStream(ctx, store.OfRun(r.Run.ID), transfer.StoredName(item.Position, entry))
			}
			if err := write(entry, content); err != nil {
				return err
			}
		}
	}
	return nil
}
