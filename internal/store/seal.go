package store

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/klauspost/compress/s2"

	"github.com/rivet/rivet/internal/data"
)

// A sealed value is one format byte, then AES-256-GCM (nonce first) over an S2 block. From the
// second format on, the value's cell is the associated data.
const (
	formatUnbound = 1
	formatBound   = 2
)

type sealer struct {
	// The first cipher seals. The others are of keys that a rotation has yet to retire.
	ciphers []cipher.AEAD
	macKey  []byte
}

func newSealer(secret string) (*sealer, error) {
	const keySize = 32
	keys, err := hkdf.Key(sha256.New, []byte(secret), nil, "rivet store", 2*keySize)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(keys[:keySize])
	if err != nil {
		return nil, err
	}
	gcm, err := cipher.NewGCMWithRandomNonce(block)
	return &sealer{ciphers: []cipher.AEAD{gcm}, macKey: keys[keySize:]}, err
}

func (s *sealer) seal(at cell, plain []byte) []byte {
	return s.ciphers[0].Seal([]byte{formatBound}, nil, s2.Encode(nil, plain), at)
}

func (s *sealer) open(at cell, sealed []byte) ([]byte, error) {
	plain, _, err := s.openAny(at, sealed)
	return plain, err
}

// openAny also reports whether the value is as seal would write it today.
func (s *sealer) openAny(at cell, sealed []byte) (plain []byte, isCurrent bool, err error) {
	if len(sealed) == 0 || sealed[0] != formatUnbound && sealed[0] != formatBound {
		return nil, false, ErrDamaged
	}
	if sealed[0] == formatUnbound {
		at = nil
	}
	for i, key := range s.ciphers {
		if plain, err = key.Open(nil, nil, sealed[1:], at); err == nil {
			plain, err = s2.Decode(nil, plain)
			return plain, i == 0 && sealed[0] == formatBound, err
		}
	}
	return nil, false, fmt.Errorf("%w: %w", ErrDamaged, err)
}

func sealJSON[T any](s *sealer, at cell, value T) ([]byte, error) {
	text, err := data.Encode(value)
	return s.seal(at, text), err
}

// openJSON returns the zero value for a NULL column.
func openJSON[T any](s *sealer, at cell, sealed []byte) (T, error) {
	var value T
	if sealed == nil {
		return value, nil
	}
	text, err := s.open(at, sealed)
	if err == nil {
		err = data.Decode(text, &value)
	}
	return value, err
}

func (s *sealer) fingerprint(content []byte) string {
	mac := hmac.New(sha256.New, s.macKey)
	mac.Write(content)
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// Fingerprint identifies content without letting anyone who lacks the key guess at it. It stays
// the same through a rotation, as histories and plans' logs hold fingerprints.
func (s *Store) Fingerprint(content []byte) string { return s.sealer.fingerprint(content) }
