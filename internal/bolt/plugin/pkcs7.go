package plugin

import (
	"context"
	"crypto"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/smallstep/pkcs7"
)

var encryptedValue = regexp.MustCompile(`^ENC\[(?:PKCS7,)?([^,\]]+)\]$`)

// The library has no other way to choose a cipher, and would use DES. This one is Bolt's and eyaml's.
func init() { pkcs7.ContentEncryptionAlgorithm = pkcs7.EncryptionAlgorithmAES256CBC }

// pkcs7Arguments are those of all the plugin's hooks.
type pkcs7Arguments struct {
	PlaintextValue string `json:"plaintext_value"`
	EncryptedValue string `json:"encrypted_value"`
	PrivateKey     string `json:"private_key"`
	PublicKey      string `json:"public_key"`
}

// pkcs7Arguments makes the keys' paths absolute.
func (r *Resolver) pkcs7Arguments(asked request) (pkcs7Arguments, error) {
	args := pkcs7Arguments{PrivateKey: "keys/private_key.pkcs7.pem", PublicKey: "keys/public_key.pkcs7.pem"}
	err := asked.decode(&args)
	args.PrivateKey, args.PublicKey = r.projectPath(args.PrivateKey), r.projectPath(args.PublicKey)
	return args, err
}

// pkcs7Encrypt needs only the public key. Its value is on one line, and so can go anywhere in YAML.
func (r *Resolver) pkcs7Encrypt(_ context.Context, asked request) (any, error) {
	args, err := r.pkcs7Arguments(asked)
	if err != nil {
		return nil, err
	}
	certificate, err := loadCertificate(args.PublicKey)
	if err != nil {
		return nil, asked.failed("%v. Make a key pair with `starter secret createkeys`, or name yours with public_key under plugins.pkcs7",
			strings.TrimSuffix(err.Error(), "."))
	}
	der, err := pkcs7.Encrypt([]byte(args.PlaintextValue), []*x509.Certificate{certificate})
	if err != nil {
		return nil, asked.failed("could not encrypt with %s (%v). It must hold an RSA key", args.PublicKey, err)
	}
	return "ENC[PKCS7," + base64.StdEncoding.EncodeToString(der) + "]", nil
}

func (r *Resolver) pkcs7(_ context.Context, asked request) (any, error) {
	args, err := r.pkcs7Arguments(asked)
	if err != nil {
		return nil, err
	}
	if args.EncryptedValue == "" {
		return nil, asked.lacks("encrypted_value")
	}
	envelope, err := parseEnvelope(args.EncryptedValue)
	if err != nil {
		return nil, asked.failed("%v", err)
	}
	certificate, key, err := loadKeyPair(args.PublicKey, args.PrivateKey)
	if err != nil {
		return nil, asked.failed("%v. Name the key pair with private_key and public_key under plugins.pkcs7", strings.TrimSuffix(err.Error(), "."))
	}
	plain, err := decrypt(envelope, certificate, key)
	if err != nil {
		return nil, asked.failed("could not decrypt a value with %s (%v). Check that it was encrypted for this key pair", args.PrivateKey, err)
	}
	if !utf8.Valid(plain) {
		return nil, asked.failed("a value decrypted with %s is not UTF-8 text. Check the key pair, and encode binary secrets as Base64", args.PrivateKey)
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
