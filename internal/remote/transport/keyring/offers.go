package keyring

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
)

const certificateSuffix = "-cert.pub"

// Offer is one key or certificate to show a server.
type Offer struct {
	// Name describes the key to the user.
	Name string

	keyName string
	signer  ssh.Signer
	public  ssh.PublicKey
	locked  *keyFile
}

// Signer returns the offer's signer. A locked key cannot sign: it calls needsUnlock instead, once
// the server has agreed to it. If even its public half is locked away, the call comes at once and
// the signer is nil.
func (o Offer) Signer(needsUnlock func()) ssh.Signer {
	switch {
	case o.locked == nil:
		return o.signer
	case o.public == nil:
		needsUnlock()
		return nil
	}
	return lockedSigner{o.public, needsUnlock}
}

type lockedSigner struct {
	public      ssh.PublicKey
	needsUnlock func()
}

func (s lockedSigner) PublicKey() ssh.PublicKey { return s.public }

func (s lockedSigner) Sign(random io.Reader, data []byte) (*ssh.Signature, error) {
	return s.SignWithAlgorithm(random, data, "")
}

func (s lockedSigner) SignWithAlgorithm(io.Reader, []byte, string) (*ssh.Signature, error) {
	s.needsUnlock()
	return nil, errLocked
}

// Offers hands out one login's keys, likeliest first, since a server allows only a few tries.
// It looks no further than it must, so an agent is left alone when a named key works.
type Offers struct {
	// Skipped says which keys could not be offered, and why.
	Skipped []string
	// OnAgentSign hears how long the agent may take when it is asked to sign, as a key may need a
	// touch, and zero once it has answered.
	OnAgentSign func(mayTake time.Duration)

	keyring   *Keyring
	sources   Sources
	agentKeys func() []agentKey
	steps     []func()
	ready     []Offer
	// lastResorts would need a passphrase, and are not known to be the key that the user meant.
	lastResorts []Offer
	offered     map[string]bool
}

// Offers starts a login.
func (k *Keyring) Offers(sources Sources) *Offers {
	o := &Offers{keyring: k, sources: sources, offered: map[string]bool{}, OnAgentSign: func(time.Duration) {}}
	o.agentKeys = sync.OnceValue(o.listAgent)
	if sources.KeyData != "" {
		o.steps = append(o.steps, func() { o.addKey("key-data", "", k.inlineKey(sources.KeyData), true) })
	}
	for _, path := range sources.Files {
		o.steps = append(o.steps, func() { o.addFile(path, true) })
	}
	for _, path := range sources.DefaultFiles {
		o.steps = append(o.steps, func() { o.addFile(path, false) })
	}
	o.steps = append(o.steps, o.addAgent, func() { o.ready = o.lastResorts })
	return o
}

// Next returns the next key, or false when there is none left.
func (o *Offers) Next() (Offer, bool) {
	for {
		for len(o.ready) == 0 {
			if len(o.steps) == 0 {
				return Offer{}, false
			}
			o.steps[0]()
			o.steps = o.steps[1:]
		}
		offer := o.ready[0]
		o.ready = o.ready[1:]
		if offer.public == nil {
			return offer, true
		}
		if wire := string(offer.public.Marshal()); !o.offered[wire] {
			o.offered[wire] = true
			return offer, true
		}
	}
}

func (o *Offers) skip(name string, reason error) {
	o.Skipped = append(o.Skipped, fmt.Sprintf("%s (%v)", name, reason))
}

func (o *Offers) listAgent() []agentKey {
	if o.sources.Agent == "" {
		return nil
	}
	keys, err := o.keyring.agentAt(o.sources.Agent).list()
	if err != nil {
		o.skip("the SSH agent", err)
	}
	keys = slices.Clone(keys)
	for i := range keys {
		keys[i].onSign = o.OnAgentSign
	}
	return keys
}

func (o *Offers) addAgent() {
	for _, key := range o.agentKeys() {
		name := fmt.Sprintf("agent key %q", key.comment)
		certificate, isCertificate := key.public.(*ssh.Certificate)
		if !o.sources.OnlyFiles || (isCertificate && o.offered[string(certificate.Key.Marshal())]) {
			o.ready = append(o.ready, o.withCertificates(Offer{Name: name, signer: key, public: key.public}, "")...)
		}
	}
}

func (o *Offers) addFile(path string, named bool) {
	file, err := o.keyring.files.Get(path)
	if errors.Is(err, fs.ErrNotExist) {
		// The private half may live in the agent alone.
		if file, err = o.keyring.files.Get(path + ".pub"); err != nil && !named {
			return
		}
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		o.skip(path, err)
		return
	}
	o.addKey(path, path, file, named)
}

func (o *Offers) addKey(name, path string, file *keyFile, named bool) {
	signer, problem := file.state()
	offer := Offer{Name: name, keyName: name, signer: signer, public: file.public}
	if signer != nil {
		offer.public = signer.PublicKey()
	} else if offer.public == nil && path != "" {
		offer.public = o.publicKeyIn(path + ".pub")
	}
	if signer == nil && offer.public != nil {
		keys := o.agentKeys()
		if i := slices.IndexFunc(keys, func(key agentKey) bool { return sameKey(key.public, offer.public) }); i >= 0 {
			offer.signer = keys[i]
		}
	}
	queue := &o.ready
	if offer.signer == nil {
		if !errors.Is(problem, errLocked) || o.keyring.prompt == nil {
			o.skip(name, problem)
			return
		}
		offer.locked = file
		if !named || offer.public == nil {
			queue = &o.lastResorts
		}
	}
	*queue = append(*queue, o.withCertificates(offer, path)...)
}

// withCertificates puts the key's certificates, if it has any, ahead of it.
func (o *Offers) withCertificates(key Offer, keyPath string) []Offer {
	paths := slices.Clone(o.sources.Certificates)
	if keyPath != "" {
		paths = append(paths, keyPath+certificateSuffix)
	}
	var offers []Offer
	for _, path := range paths {
		certificate, ok := o.publicKeyIn(path).(*ssh.Certificate)
		if !ok || key.public == nil || !sameKey(certificate.Key, key.public) {
			continue
		}
		offer := key
		offer.Name, offer.public = path, certificate
		if key.signer != nil {
			offer.signer, _ = ssh.NewCertSigner(certificate, key.signer) // Fails only if the keys differ.
		}
		offers = append(offers, offer)
	}
	return append(offers, key)
}

func (o *Offers) publicKeyIn(path string) ssh.PublicKey {
	file, err := o.keyring.files.Get(path)
	if err != nil {
		return nil
	}
	return file.public
}

func sameKey(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }
