package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/rivet/rivet/internal/chunked"
)

// Owner decides how long a blob lives.
type Owner string

// Scratch blobs go when the run ends: tarballs, saved plans and answers to prompts.
func Scratch(run string) Owner { return Owner("scratch/" + run) }

// OfRun blobs are pruned with the run.
func OfRun(run string) Owner { return Owner("run/" + run) }

// OfRequest blobs are pruned with the request.
func OfRequest(id string) Owner { return Owner("request/" + id) }

// OfProject blobs are never pruned.
func OfProject(name string) Owner { return Owner("project/" + name) }

// OutputsBlob names a Terraform run's outputs, sensitive ones included.
const OutputsBlob = "outputs"

// PutBlob stores content under a name, replacing any that was there.
func (s *Store) PutBlob(ctx context.Context, owner Owner, name string, content []byte) error {
	return s.exec(ctx, `INSERT INTO blobs (owner, name, content) VALUES ($1, $2, $3) ON CONFLICT (owner, name) DO UPDATE SET content = excluded.content`,
		owner, name, s.sealer.seal(blobContent.at(owner, name), content))
}

// AddBlob stores content unless the name is taken, and returns the content that stands.
func (s *Store) AddBlob(ctx context.Context, owner Owner, name string, content []byte) ([]byte, error) {
	added, err := changedRows(s.writer.ExecContext(ctx,
		`INSERT INTO blobs (owner, name, content) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, owner, name, s.sealer.seal(blobContent.at(owner, name), content)))
	if added || err != nil {
		return content, err
	}
	return s.Blob(ctx, owner, name)
}

// Blob returns stored content.
func (s *Store) Blob(ctx context.Context, owner Owner, name string) ([]byte, error) {
	sealed, err := one[[]byte](ctx, s, `SELECT content FROM blobs WHERE owner = $1 AND name = $2`, owner, name)
	if err != nil {
		return nil, err
	}
	return s.sealer.open(blobContent.at(owner, name), sealed)
}

const partSize = 1 << 20

func partName(name string, part int) string { return fmt.Sprintf("%s#%d", name, part) }

// PutStream stores content of any size, in parts. The last part is always a short one.
func (s *Store) PutStream(ctx context.Context, owner Owner, name string, content io.Reader) error {
	var buffer bytes.Buffer
	for part := 0; ; part++ {
		buffer.Reset()
		if _, err := io.CopyN(&buffer, content, partSize); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if err := s.PutBlob(ctx, owner, partName(name, part), buffer.Bytes()); err != nil || buffer.Len() < partSize {
			return err
		}
	}
}

// OpenStream reads what PutStream stored.
func (s *Store) OpenStream(ctx context.Context, owner Owner, name string) io.Reader {
	return chunked.NewReader(partSize, func(part int) ([]byte, error) { return s.Blob(ctx, owner, partName(name, part)) })
}
