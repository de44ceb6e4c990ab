// Package keyring finds the keys that a user may log in with, in files and in an agent.
package keyring

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/rivet/rivet/internal/remote/transport/filecache"
)

// Prompt asks the user for a secret.
type Prompt func(ctx context.Context, message string) (string, error)

// Sources says where one login's keys are.
type Sources struct {
	// KeyData is a private key itself.
	KeyData string
	// Files were named by the user. DefaultFiles are guesses, and may well be missing.
	Files, DefaultFiles []string
	Certificates        []string
	// Agent is a socket, or empty for none. With OnlyFiles it serves only the keys in the files.
	Agent     string
	OnlyFiles bool
}

// Keyring parses, and unlocks, each key once. It is safe for concurrent use.
type Keyring struct {
	prompt    Prompt
	prompting chan struct{}
	files     *filecache.Cache[*keyFile]

	mu     sync.Mutex
	inline map[string]*keyFile
	agents map[string]*agentClient
}

// New returns a keyring. With a nil prompt, encrypted keys work only through an agent.
func New(prompt Prompt) *Keyring {
	return &Keyring{
		prompt: prompt, prompting: make(chan struct{}, 1), files: filecache.New(parseKeyFile),
		inline: map[string]*keyFile{}, agents: map[string]*agentClient{},
	}
}

// Close hangs up on the agents, each as soon as it has answered any request in hand.
func (k *Keyring) Close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, client := range k.agents {
		go client.close()
	}
}

// Digest changes whenever one of the key or certificate files does.
func (k *Keyring) Digest(sources Sources) []byte {
	digest := sha256.New()
	for _, path := range slices.Concat(sources.Files, sources.DefaultFiles, sources.Certificates) {
		for _, path := range []string{path, path + certificateSuffix} {
			if file, err := k.files.Get(path); err == nil {
				digest.Write(file.digest[:])
			}
		}
	}
	return digest.Sum(nil)
}

// Unlock asks for the passphrase of an offer's key, unless that has been done. Whether the answer
// opened the key shows in later offers. It fails only when ctx ends.
func (k *Keyring) Unlock(ctx context.Context, offer Offer) error {
	select {
	case k.prompting <- struct{}{}:
		defer func() { <-k.prompting }()
	case <-ctx.Done():
		return ctx.Err()
	}
	file := offer.locked
	if _, problem := file.state(); !errors.Is(problem, errLocked) {
		return nil
	}
	passphrase, err := k.prompt(ctx, "Enter passphrase for key "+offer.keyName)
	switch {
	case err == nil:
		file.settle(file.decrypt([]byte(passphrase)))
	case ctx.Err() == nil:
		file.settle(nil, fmt.Errorf("it needs a passphrase (%w); add it to ssh-agent", err))
	}
	return ctx.Err()
}

func (k *Keyring) inlineKey(text string) *keyFile {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.inline[text] == nil {
		k.inline[text] = parseKeyFile([]byte(text), filecache.Version[*keyFile]{})
	}
	return k.inline[text]
}

func (k *Keyring) agentAt(socket string) *agentClient {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.agents[socket] == nil {
		k.agents[socket] = &agentClient{socket: socket}
	}
	return k.agents[socket]
}
