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

// A sealed value is one format byte, then AES-256-GCM (nonce first) over an S2 block.
const sealFormat = 1

type sealer struct {
	cipher cipher.AEAD
	macKey []byte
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
	return &sealer{cipher: gcm, macKey: keys[keySize:]}, err
}

func (s *sealer) seal(plain []byte) []byte {
	return s.cipher.Seal([]byte{sealFormat}, nil, s2.Encode(nil, plain), nil)
}

func (s *sealer) open(sealed []byte) ([]byte, error) {
	if len(sealed) == 0 || sealed[0] != sealFormat {
		return nil, ErrDamaged
	}
	block, err := s.cipher.Open(nil, nil, sealed[1:], nil)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return s2.Decode(nil, block)
}

func sealJSON[T any](s *sealer, value T) ([]byte, error) {
	text, err := data.Encode(value)
	return s.seal(text), err
}

// openJSON returns the zero value for a NULL column.
func openJSON[T any](s *sealer, sealed []byte) (T, error) {
	var value T
	if sealed == nil {
		return value, nil
	}
	text, err := s.open(sealed)
	if err == nil {
		err = data.Decode(text, &value)
	}
	return value, err
}

// Fingerprint identifies content without letting anyone who lacks the key guess at it.
func (s *Store) Fingerprint(content []byte) string {
	mac := hmac.New(sha256.New, s.sealer.macKey)
	mac.Write(content)
	return hex.EncodeToString(mac.Sum(nil)[:16])
}
