package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/base64"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/rivet/rivet/internal/fault"
)

const (
	keyCheckSetting = "key check"
	keyringSetting  = "keyring"
	minKeyLength    = 16

	// KeyFile is the key's name in Config.Dir. A rotation writes NextKeyFile first, so that one of
	// the two always opens the store.
	KeyFile     = "store.key"
	NextKeyFile = KeyFile + ".next"
)

// keyring is what a store whose key has been changed keeps, sealed with the new one.
type keyring struct {
	FingerprintKey []byte `json:"fingerprint_key"`
	// Former keys still seal some values.
	Former []string `json:"former,omitempty"`
}

func newKey() string { return rand.Text() + rand.Text() }

// loadKeys returns the keys that a directory holds, the lasting one first.
func loadKeys(dir string, mayCreate bool) ([]string, error) {
	// In this order, a key that is just being renamed is read under one name or the other.
	next, _ := os.ReadFile(filepath.Join(dir, NextKeyFile)) // There is seldom one.
	path := filepath.Join(dir, KeyFile)
	key, err := os.ReadFile(path)
	switch {
	case err == nil && len(next) > 0:
		return []string{string(key), string(next)}, nil
	case !errors.Is(err, fs.ErrNotExist):
		return []string{string(key)}, err
	case !mayCreate:
		return nil, fault.New(KindStore, "The store's key, %s, is missing. Restore it, or set RIVET_STORE_KEY if the store was made with that.", path)
	}
	fresh := newKey()
	return []string{fresh}, writeKey(path, fresh)
}

func writeKey(path, key string) error {
	if err := renameio.WriteFile(path, []byte(key+"\n"), 0o600, renameio.WithTempDir(filepath.Dir(path))); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func promoteNextKey(dir string) error {
	if err := os.Rename(filepath.Join(dir, NextKeyFile), filepath.Join(dir, KeyFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func sealerOf(key string) (*sealer, error) {
	if key = strings.TrimSpace(key); len(key) < minKeyLength {
		return nil, fault.New(KindStore, "The store's key is shorter than %d characters. Make one with: openssl rand -base64 32", minKeyLength)
	}
	return newSealer(key)
}

// checkValue must be taken before the keyring has replaced the key of fingerprints.
func (s *sealer) checkValue() string { return s.fingerprint([]byte(keyCheckSetting)) }

// adoptKey finds the store's key among some, and returns its index. A new store takes the first.
func (s *Store) adoptKey(ctx context.Context, keys []string) (int, error) {
	for i, key := range keys {
		candidate, err := sealerOf(key)
		if err != nil {
			return 0, err
		}
		ours := candidate.checkValue()
		theirs, err := s.setting(ctx, keyCheckSetting)
		if errors.Is(err, ErrNotFound) {
			if err = s.exec(ctx, `INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT DO NOTHING`, keyCheckSetting, ours); err == nil {
				theirs, err = s.setting(ctx, keyCheckSetting)
			}
		}
		if err != nil {
			return 0, err
		}
		if theirs == ours {
			s.key, s.sealer = key, candidate
			s.keyCheck.Store(&ours)
			return i, s.loadKeyring(ctx)
		}
	}
	return 0, fault.New(KindStore, "The store at %s was sealed with a different key, or its key has been rotated. "+
		"Give every starter and worker the same RIVET_STORE_KEY.", s.Location)
}

func (s *Store) loadKeyring(ctx context.Context) error {
	text, err := s.setting(ctx, keyringSetting)
	if errors.Is(err, ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	sealed, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return err
	}
	ring, err := openJSON[keyring](s.sealer, cell(keyringSetting), sealed)
	if err != nil {
		return err
	}
	s.sealer.macKey, s.formerKeys = ring.FingerprintKey, ring.Former
	for _, key := range ring.Former {
		former, err := sealerOf(key)
		if err != nil {
			return err
		}
		s.sealer.ciphers = append(s.sealer.ciphers, former.ciphers...)
	}
	return nil
}

func (s *Store) putKeyring(ctx context.Context, tx *sql.Tx, under *sealer, former []string) error {
	sealed, err := sealJSON(under, cell(keyringSetting), keyring{FingerprintKey: s.sealer.macKey, Former: former})
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = excluded.value`,
		keyringSetting, base64.StdEncoding.EncodeToString(sealed))
	return err
}

// IsRotating reports whether a rotation had not finished when the store was opened.
func (s *Store) IsRotating() bool { return len(s.formerKeys) > 0 }
