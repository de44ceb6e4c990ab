package client_test

import (
	"database/sql"
	"encoding/json"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/transfer"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/testing/rig"
	"github.com/rivet/rivet/internal/wire"
)

// aCluster is all that submitting asks of Temporal.
type aCluster struct{ client.Engine }

func (aCluster) Identity() record.Temporal { return record.Temporal{} }

func uploadOrder(project *rig.Rig) client.Order {
	return client.Order{Command: wire.Upload, Input: json.RawMessage(`{}`), Request: record.Request{SourcePath: project.Path("tree")}}
}

func storeOf(t *testing.T, project *rig.Rig) *sql.DB {
	database, err := sql.Open("sqlite", project.Path(".rivet/store.db"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = database.Close() })
	return database
}

func blobsIn(t *testing.T, database *sql.DB) (count int) {
	require.NoError(t, database.QueryRow(`SELECT count(*) FROM blobs`).Scan(&count))
	return count
}

func TestAnUploadForAClusterIsStoredOnce(t *testing.T) {
	project := rig.New(t, rig.Files{"tree/caf\xe9": "one", "tree/caf\xe8": "two"})
	c, database := &client.Client{Site: project.Site, Store: project.Store, Engine: aCluster{}}, storeOf(t, project)
	first, err := c.Submit(t.Context(), "same", uploadOrder(project))
	require.NoError(t, err)
	_, err = database.Exec(`CREATE TRIGGER full BEFORE INSERT ON blobs BEGIN SELECT raise(FAIL, 'stored again'); END`)
	require.NoError(t, err)
	again, err := c.Submit(t.Context(), "same", uploadOrder(project))
	require.NoError(t, err)
	assert.Equal(t, first.Request, again.Request)

	request, err := project.Store.Request(t.Context(), first.Request)
	require.NoError(t, err)
	require.Len(t, request.Files, 3)
	for _, entry := range request.Files[1:] {
		content, err := io.ReadAll(project.Store.OpenStream(t.Context(), store.OfRequest(request.FilesOwner), entry.Blob))
		require.NoError(t, err)
		assert.Equal(t, project.Read(entry.Path), string(content))
	}

	project.Write("tree/more", "")
	_, err = c.Submit(t.Context(), "same", uploadOrder(project))
	assert.ErrorContains(t, err, "already exists, with other arguments")
}

func TestAnInterruptedUploadLeavesNothingForLong(t *testing.T) {
	project := rig.New(t, rig.Files{"tree/a": "one", "tree/b": "two"})
	database := storeOf(t, project)
	interruptedBy := func(interrupt func()) {
		source, err := transfer.List(project.Path("tree"))
		require.NoError(t, err)
		open := source.Open
		source.Open = func(entry record.FileEntry) (io.ReadCloser, error) {
			if blobsIn(t, database) > 0 {
				interrupt()
			}
			return open(entry)
		}
		_, _, err = client.PlaceWithUpload(uploadOrder(project), t.Context(), project.Store, source)
		require.ErrorContains(t, err, "has changed")
	}

	interruptedBy(func() { project.Write("tree/b", "TWO") })
	assert.Zero(t, blobsIn(t, database))

	require.PanicsWithValue(t, "killed", func() { interruptedBy(func() { panic("killed") }) })
	require.Equal(t, 1, blobsIn(t, database))
	_, err := database.Exec(`UPDATE requests SET created_at = 0`)
	require.NoError(t, err)
	_, err = project.Store.Prune(t.Context(), store.Retention{})
	require.NoError(t, err)
	assert.Zero(t, blobsIn(t, database))
}
