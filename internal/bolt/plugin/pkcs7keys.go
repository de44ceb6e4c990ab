package plugin

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io/fs"
	"math/big"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/textfile"
)

const kindKeysExist fault.Kind = "bolt.plugin/key-error"

// A key's size in bits. Go refuses a smaller one, and a larger takes many minutes to find.
const minKeySize, usualKeySize, maxKeySize = 1024, 2048, 16384

// pkcs7CreateKeys answers with the paths of the public and the private key.
func (r *Resolver) pkcs7CreateKeys(_ context.Context, asked request) (any, error) {
	paths, err := r.pkcs7Arguments(asked)
	if err != nil {
		return nil, err
	}
	args := struct {
		Force   bool `json:"force"`
		KeySize int  `json:"keysize"`
	}{KeySize: usualKeySize}
	switch err := asked.decode(&args); {
	case err != nil:
		return nil, err
	case args.KeySize < minKeySize || args.KeySize > maxKeySize:
		return nil, asked.failed("keysize under plugins.pkcs7 must be from %d to %d", minKeySize, maxKeySize)
	case paths.PublicKey == paths.PrivateKey:
		return nil, asked.failed("public_key and private_key under plugins.pkcs7 must name two files")
	}
	for _, path := range []string{paths.PrivateKey, paths.PublicKey} {
		if _, err := os.Lstat(path); err == nil && !args.Force {
			return nil, fault.New(kindKeysExist, "There is already a key at %s. --force replaces the pair, "+
				"and what was encrypted for it can then never be read.", path)
		}
	}
	public, private, err := newKeyPair(args.KeySize)
	if err == nil {
		err = writeKeys(keyFile{paths.PublicKey, public, 0o644}, keyFile{paths.PrivateKey, private, 0o600})
	}
	if err != nil {
		return nil, asked.failed("could not make a key pair: %v", err)
	}
	return []any{paths.PublicKey, paths.PrivateKey}, nil
}

// newKeyPair puts the public key in a certificate, which PKCS7 demands and nobody verifies.
func newKeyPair(bits int) (public, private *pem.Block, err error) {
	key, err := rsa.GenerateKey(rand.Reader, bits)
	if err != nil {
		return nil, nil, err
	}
	const years = 50
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotBefore: time.Now(), NotAfter: time.Now().AddDate(years, 0, 0)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return &pem.Block{Type: "CERTIFICATE", Bytes: certificate}, &pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}, err
}

type keyFile struct {
	path    string
	content *pem.Block
	mode    fs.FileMode
}

// writeKeys replaces no key until all are written, since half of a pair is of no use.
func writeKeys(keys ...keyFile) error {
	var written []*renameio.PendingFile
	for _, key := range keys {
		// A key that is kept elsewhere, behind a link, must not move into the project.
		if linked, err := filepath.EvalSymlinks(key.path); err == nil {
			key.path = linked
		}
		if info, err := os.Stat(key.path); err == nil && !info.Mode().IsRegular() {
			return fmt.Errorf("%s is not a file", key.path)
		}
		dir := filepath.Dir(key.path)
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		pending, err := renameio.NewPendingFile(key.path, renameio.WithTempDir(dir), renameio.WithStaticPermissions(key.mode))
		if err != nil {
			return err
		}
		defer func() { _ = pending.Cleanup() }() // It does nothing to a file that is in place.
		if err := pem.Encode(pending, key.content); err != nil {
			return err
		}
		written = append(written, pending)
	}
	for _, pending := range written {
		if err := pending.CloseAtomicallyReplace(); err != nil {
			return err
		}
	}
	return nil
}

func loadCertificate(path string) (*x509.Certificate, error) {
	text, err := readPEM(path)
	if err != nil {
		return nil, err
	}
	block, _ := pem.Decode(text)
	if block == nil || block.Type != "CERTIFICATE" {
		return nil, fmt.Errorf("%s is not a PEM certificate", path)
	}
	certificate, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged (%w)", path, err)
	}
	return certificate, nil
}

func loadKeyPair(publicPath, privatePath string) (*x509.Certificate, crypto.PrivateKey, error) {
	public, err := readPEM(publicPath)
	if err != nil {
		return nil, nil, err
	}
	private, err := readPEM(privatePath)
	if err != nil {
		return nil, nil, err
	}
	pair, err := tls.X509KeyPair(public, private)
	if err != nil {
		return nil, nil, fmt.Errorf("%s and %s must be a PEM certificate and its key, without a passphrase (%w)", publicPath, privatePath, err)
	}
	return pair.Leaf, pair.PrivateKey, nil
}

func readPEM(path string) ([]byte, error) {
	raw, err := textfile.ReadBytes(path)
	if err != nil {
		return nil, err
	}
	text, err := textfile.UTF8(raw)
	if err != nil {
		return nil, fmt.Errorf("%s is not a PEM file: %w", path, err)
	}
	return text, nil
}
