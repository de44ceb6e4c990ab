package plugin

import (
	"context"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/smallstep/pkcs7"

	"github.com/rivet/rivet/internal/textfile"
)

var encryptedValue = regexp.MustCompile(`^ENC\[(?:PKCS7,)?([^,\]]+)\]$`)

func (r *Resolver) pkcs7(_ context.Context, asked request) (any, error) {
	args := struct {
		EncryptedValue string `json:"encrypted_value"`
		PrivateKey     string `json:"private_key"`
		PublicKey      string `json:"public_key"`
	}{PrivateKey: "keys/private_key.pkcs7.pem", PublicKey: "keys/public_key.pkcs7.pem"}
	if err := asked.decode(&args); err != nil {
		return nil, err
	}
	if args.EncryptedValue == "" {
		return nil, asked.lacks("encrypted_value")
	}
	envelope, err := parseEnvelope(args.EncryptedValue)
	if err != nil {
		return nil, asked.failed("%v", err)
	}
	privatePath := r.projectPath(args.PrivateKey)
	certificate, key, err := loadKeyPair(r.projectPath(args.PublicKey), privatePath)
	if err != nil {
		return nil, asked.failed("%v. Name the key pair with private_key and public_key under plugins.pkcs7", strings.TrimSuffix(err.Error(), "."))
	}
	plain, err := decrypt(envelope, certificate, key)
	if err != nil {
		return nil, asked.failed("could not decrypt a value with %s (%v). Check that it was encrypted for this key pair", privatePath, err)
	}
	if !utf8.Valid(plain) {
		return nil, asked.failed("a value decrypted with %s is not UTF-8 text. Check the key pair, and encode binary secrets as Base64", privatePath)
	}
	return string(plain), nil
}

// parseEnvelope ignores white space, which YAML leaves in a value that is folded over lines.
func parseEnvelope(text string) (*pkcs7.PKCS7, error) {
	match := encryptedValue.FindStringSubmatch(strings.Join(strings.Fields(text), ""))
	if match == nil {
		return nil, errors.New("encrypted_value must have the form ENC[PKCS7,BASE64]")
	}
	der, err := base64.StdEncoding.DecodeString(match[1])
	if err != nil {
		return nil, fmt.Errorf("encrypted_value is damaged (%w). Copy it again, whole", err)
	}
	envelope, err := pkcs7.Parse(der)
	if err != nil {
		return nil, errors.New("encrypted_value is not a complete PKCS7 message. Copy it again, whole")
	}
	return envelope, nil
}

// decrypt guards against the library, which panics on some damaged ciphertexts.
func decrypt(envelope *pkcs7.PKCS7, certificate *x509.Certificate, key crypto.PrivateKey) (plain []byte, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("the value is damaged")
		}
	}()
	return envelope.Decrypt(certificate, key)
}

func loadKeyPair(publicPath, privatePath string) (*x509.Certificate, crypto.PrivateKey, error) {
	var pems [2][]byte
	for i, path := range []string{publicPath, privatePath} {
		raw, err := textfile.ReadBytes(path)
		if err != nil {
			return nil, nil, err
		}
		if pems[i], err = textfile.UTF8(raw); err != nil {
			return nil, nil, fmt.Errorf("%s is not a PEM file: %w", path, err)
		}
	}
	pair, err := tls.X509KeyPair(pems[0], pems[1])
	if err != nil {
		return nil, nil, fmt.Errorf("%s and %s must be a PEM certificate and its key, without a passphrase (%w)", publicPath, privatePath, err)
	}
	return pair.Leaf, pair.PrivateKey, nil
}
