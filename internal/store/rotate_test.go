package store_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/store"
)

const nextKey = "another key of sufficient length"

// rotation finds the database full of what the other checks left.
func rotation(t *testing.T, config store.Config) {
	ctx, owner := t.Context(), store.OfRun("rotation")
	old := must(store.Open(ctx, config))
	for i := range 300 { // More than a page.
		require.NoError(t, old.Tamper(ctx, `INSERT INTO blobs VALUES ($1, $2, $3)`, owner, fmt.Sprint(i), old.SealUnbound(fmt.Sprint("value ", i))))
	}
	unbound, fingerprint, before := old.SealUnbound("planted"), old.Fingerprint([]byte("x")), must(old.CheckValues(ctx))
	assert.Zero(t, before.Damaged)
	require.ErrorContains(t, store.ChangeKey(ctx, config, nextKey), "is in use")
	require.ErrorContains(t, store.ChangeKey(ctx, config, "short"), "shorter than")
	require.ErrorContains(t, store.ChangeKey(ctx, config, ""), "--new-key-file")

	if config.URL != "" {
		old.Disconnect()
		require.Eventually(t, func() bool { return store.ChangeKey(ctx, config, nextKey) == nil }, time.Minute, 10*time.Millisecond)
		require.ErrorContains(t, old.PutBlob(ctx, owner, "late", nil), "has been rotated", "a worker that comes back writes nothing")
	}
	require.NoError(t, old.Close())
	require.NoError(t, store.ChangeKey(ctx, config, nextKey))
	require.NoError(t, store.ChangeKey(ctx, config, nextKey), "it can be repeated")
	_, err := store.Open(ctx, config)
	require.ErrorContains(t, err, "different key")

	config.Key = nextKey
	midway := must(store.Open(ctx, config))
	assert.True(t, midway.IsRotating())
	assert.Equal(t, before, must(midway.CheckValues(ctx)))
	assert.Equal(t, before, must(midway.Reseal(ctx)))
	require.NoError(t, midway.Close())

	done := fixture{t: t, config: config}.open()
	assert.False(t, done.IsRotating())
	assert.Equal(t, before, must(done.CheckValues(ctx)))
	assert.Equal(t, fingerprint, done.Fingerprint([]byte("x")))
	assert.Equal(t, "value 299", string(must(done.Blob(ctx, owner, "299"))))

	require.NoError(t, done.Tamper(ctx, `UPDATE blobs SET content = $1 WHERE name = '1'`, unbound))
	require.NoError(t, done.Tamper(ctx, `UPDATE blobs SET content = (SELECT content FROM blobs WHERE name = '3') WHERE name = '2'`))
	for name, why := range map[string]string{"1": "the old key is forgotten", "2": "a value opens in its own row alone"} {
		_, err = done.Blob(ctx, owner, name)
		require.ErrorIs(t, err, store.ErrDamaged, why)
	}
	assert.Equal(t, 2, must(done.Reseal(ctx)).Damaged)
}

func TestEverySealedColumnIsRotated(t *testing.T) {
	opened := fixture{t: t, config: store.Config{Dir: t.TempDir()}}.open()
	assert.ElementsMatch(t, store.SealedColumns(), must(opened.Column(t.Context(),
		`SELECT t.name || '.' || c.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table' AND c.type = 'BYTEA'`)))
}

func TestAKeyFileSurvivesARotationThatIsCutShort(t *testing.T) {
	ctx, config := t.Context(), store.Config{Dir: t.TempDir()}
	keyFile := filepath.Join(config.Dir, store.KeyFile)
	with := func(do func(*store.Store)) {
		opened := must(store.Open(ctx, config))
		do(opened)
		require.NoError(t, opened.Close())
	}
	isWhole := func(s *store.Store) { assert.Equal(t, "kept", string(must(s.Blob(ctx, "owner", "name")))) }
	with(func(s *store.Store) { require.NoError(t, s.PutBlob(ctx, "owner", "name", []byte("kept"))) })
	first := must(os.ReadFile(keyFile))

	// Before the database has changed.
	require.NoError(t, os.WriteFile(keyFile+".next", []byte(nextKey), 0o600))
	with(isWhole)
	assert.Equal(t, first, must(os.ReadFile(keyFile)))

	// After it has, and before the new key has its name.
	require.NoError(t, store.ChangeKey(ctx, config, ""))
	second := must(os.ReadFile(keyFile))
	require.NoError(t, os.Rename(keyFile, keyFile+".next"))
	require.NoError(t, os.WriteFile(keyFile, first, 0o600))
	with(isWhole)
	assert.Equal(t, second, must(os.ReadFile(keyFile)))
	assert.NotEqual(t, first, second)

	// Before the values are resealed, and then a second rotation.
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	with(func(s *store.Store) {
		_, err := s.Reseal(cancelled)
		require.Error(t, err)
	})
	require.NoError(t, store.ChangeKey(ctx, config, ""))
	with(func(s *store.Store) { assert.Equal(t, store.Tally{Values: 1}, must(s.Reseal(ctx))) })
	with(isWhole)
}
