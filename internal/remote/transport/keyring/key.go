package keyring

import (
	"bytes"
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"sync"

	"github.com/youmark/pkcs8"
	"golang.org/x/crypto/ssh"

	"github.com/rivet/rivet/internal/remote/transport/filecache"
)

const encryptedPKCS8 = "ENCRYPTED PRIVATE KEY"

var (
	errLocked     = errors.New("it needs a passphrase; add it to ssh-agent")
	errPassphrase = errors.New("the passphrase was wrong")
	errPublicOnly = errors.New("it is a public key, and the agent does not hold its private half")
	errPuTTY      = errors.New("it is in PuTTY's format; convert it with: puttygen KEY -O private-openssh")
)

// keyFile is the content of a private key, public key or certificate file.
type keyFile struct {
	text   []byte
	digest [sha256.Size]byte
	// public is nil if the file does not show it, as with encrypted PEM keys.
	public ssh.PublicKey

	mu      sync.Mutex
	signer  ssh.Signer
	problem error // why there is no signer
}

func parseKeyFile(text []byte, _ filecache.Version[*keyFile]) *keyFile {
	file := &keyFile{text: unindent(text), digest: sha256.Sum256(text)}
	signer, err := ssh.ParsePrivateKey(file.text)
	if err == nil {
		file.signer, file.public = signer, signer.PublicKey()
	} else if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
		file.problem, file.public = errLocked, locked.PublicKey
	} else if bytes.Contains(text, []byte(encryptedPKCS8)) {
		file.problem = errLocked
	} else if bytes.HasPrefix(file.text, []byte("PuTTY")) {
		file.problem = errPuTTY
	} else if public, _, _, _, publicErr := ssh.ParseAuthorizedKey(text); publicErr == nil {
		file.problem, file.public = errPublicOnly, public
	} else {
		file.problem = fmt.Errorf("it cannot be read as a private key: %w", err)
	}
	return file
}

// unindent undoes what pasting a key into YAML does to it.
func unindent(text []byte) []byte {
	var clean []byte
	for line := range bytes.Lines(text) {
		clean = append(append(clean, bytes.TrimSpace(line)...), '\n')
	}
	return clean
}

func (f *keyFile) state() (ssh.Signer, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.signer, f.problem
}

func (f *keyFile) settle(signer ssh.Signer, problem error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.signer, f.problem = signer, problem
}

func (f *keyFile) decrypt(passphrase []byte) (ssh.Signer, error) {
	var key crypto.PrivateKey
	var err error
	if block, _ := pem.Decode(f.text); block != nil && block.Type == encryptedPKCS8 {
		key, err = pkcs8.ParsePKCS8PrivateKey(block.Bytes, passphrase)
	} else {
		key, err = ssh.ParseRawPrivateKeyWithPassphrase(f.text, passphrase)
	}
	if errors.Is(err, x509.IncorrectPasswordError) {
		return nil, errPassphrase
	} else if err != nil {
		return nil, fmt.Errorf("that passphrase did not open it: %w", err)
	}
	return ssh.NewSignerFromKey(key)
}
