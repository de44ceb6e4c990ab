// Package hostkeys decides whether a server's key is trusted.
//
// It reads known_hosts itself because x/crypto's reader, which skeema/knownhosts wraps, rejects
// a whole file for one odd line and hashes every hashed line on every lookup.
package hostkeys

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/shellquote"
	"github.com/rivet/rivet/internal/remote/transport/filecache"
)

// Mode says what becomes of a key that is not on record.
type Mode int

const (
	// Strict refuses it.
	Strict Mode = iota
	// AcceptNew records it, if the host has no other.
	AcceptNew
	// Unchecked accepts any key and records none.
	Unchecked
)

// Policy is everything that bears on trusting one host.
type Policy struct {
	Mode Mode
	// Host and Port are what the key is filed under.
	Host string
	Port int
	// Pinned keys, in authorized_keys form, take the place of the files.
	Pinned []string
	// New keys go in the first of UserFiles, with the name hashed if HashNames is set.
	UserFiles, GlobalFiles []string
	HashNames              bool
}

func (p Policy) name() string {
	if p.Port == 22 {
		return p.Host
	}
	return fmt.Sprintf("[%s]:%d", p.Host, p.Port)
}

// Store reads and extends known_hosts files. It is safe for concurrent use.
type Store struct {
	files     *filecache.Cache[table]
	recording sync.Mutex
}

// NewStore returns a store that has read nothing yet.
func NewStore() *Store { return &Store{files: filecache.New(parse)} }

// Trust is a policy with the keys that were on record when it was loaded.
type Trust struct {
	store   *Store
	policy  Policy
	sources []source
}

type source struct {
	path string // empty for pinned keys
	table
}

// Load gathers the keys for a policy.
func (s *Store) Load(policy Policy) (*Trust, error) {
	trust := &Trust{store: s, policy: policy}
	if policy.Mode == Unchecked {
		return trust, nil
	}
	if len(policy.Pinned) > 0 {
		pinned, err := parsePinned(policy)
		trust.sources, trust.policy.Mode = []source{{table: pinned}}, Strict
		return trust, err
	}
	for _, path := range slices.Concat(policy.UserFiles, policy.GlobalFiles) {
		read, err := s.files.Get(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, refusal(policy, "%s cannot be read: %v.", path, err)
		}
		trust.sources = append(trust.sources, source{path, read})
	}
	return trust, nil
}

func parsePinned(policy Policy) (pinned table, err error) {
	for index, text := range policy.Pinned {
		key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(text))
		if err != nil {
			return table{}, refusal(policy, "item %d of host-keys is not a public key such as \"ssh-ed25519 AAAA...\".", index+1)
		}
		e := entry{patterns: []string{"*"}, keyType: key.Type(), key: string(key.Marshal())}
		if slices.Contains(options, "cert-authority") {
			e.marker = markerAuthority
		}
		pinned.add(e)
	}
	return pinned, nil
}

// PinnedLines gives the policy's pinned keys as lines of known_hosts.
func PinnedLines(policy Policy) ([]string, error) {
	pinned, err := parsePinned(policy)
	lines := make([]string, len(pinned.entries))
	for i, e := range pinned.entries {
		lines[i] = strings.TrimSpace(e.marker + " * " + e.keyType + " " + base64.StdEncoding.EncodeToString([]byte(e.key)))
	}
	return lines, err
}

// candidates yields the lines with the marker that may cover the name, each with its file.
func (t *Trust) candidates(marker, name string) iter.Seq2[string, *entry] {
	return func(yield func(string, *entry) bool) {
		for _, s := range t.sources {
			for e := range s.candidates(marker, name) {
				if !yield(s.path, e) {
					return
				}
			}
		}
	}
}

// lists reports whether the key is filed under the name. Comparing keys first avoids most hashing.
func (t *Trust) lists(marker, name string, key ssh.PublicKey) bool {
	wire := string(key.Marshal())
	for _, e := range t.candidates(marker, name) {
		if e.key == wire && e.covers(name) {
			return true
		}
	}
	return false
}

// listsAtAnyPort also accepts a line that names the host without its port.
func (t *Trust) listsAtAnyPort(marker string, key ssh.PublicKey) bool {
	return t.lists(marker, t.policy.name(), key) || t.lists(marker, t.policy.Host, key)
}

// Order puts first the algorithms whose keys could be verified, so that the server shows one of those.
func (t *Trust) Order(algorithms []string) []string {
	types := t.keyTypes(t.policy.name())
	if len(types) == 0 && t.policy.name() != t.policy.Host {
		types = t.keyTypes(t.policy.Host)
	}
	hasAuthority := false
	for _, e := range t.candidates(markerAuthority, t.policy.name()) {
		hasAuthority = hasAuthority || e.covers(t.policy.name()) || e.covers(t.policy.Host)
	}
	rank := func(algorithm string) int {
		isCertificate := strings.Contains(algorithm, "-cert-")
		switch {
		case isCertificate && hasAuthority:
			return 0
		case isCertificate:
			return 3
		case slices.Contains(types, algorithm), strings.HasPrefix(algorithm, "rsa-") && slices.Contains(types, ssh.KeyAlgoRSA):
			return 1
		}
		return 2
	}
	return slices.SortedStableFunc(slices.Values(algorithms), func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
}

// keyTypes are the types on record for the name. If the files hold one type only, nothing else
// could verify, and no name needs hashing to learn that.
func (t *Trust) keyTypes(name string) (types []string) {
	var all []string
	for _, s := range t.sources {
		all = including(all, s.keyTypes...)
	}
	if len(all) <= 1 {
		return all
	}
	for _, e := range t.candidates(markerNone, name) {
		if !slices.Contains(types, e.keyType) && e.covers(name) {
			types = append(types, e.keyType)
		}
	}
	return types
}

// Verify checks the key that a server showed, and records it if it is new and the policy allows.
func (t *Trust) Verify(key ssh.PublicKey) error {
	isNew, err := t.check(key)
	if isNew {
		return t.store.record(t.policy, key)
	}
	return err
}

// Allows reports whether Verify would pass, and records nothing.
func (t *Trust) Allows(key ssh.PublicKey) bool {
	_, err := t.check(key)
	return err == nil
}

func (t *Trust) check(shown ssh.PublicKey) (isNew bool, err error) {
	if t.policy.Mode == Unchecked {
		return false, nil
	}
	key := plainKey(shown)
	certificate, _ := shown.(*ssh.Certificate)
	if t.listsAtAnyPort(markerRevoked, key) || (certificate != nil && t.listsAtAnyPort(markerRevoked, certificate.SignatureKey)) {
		return false, refusal(t.policy, "its key (%s), or the authority that signed it, is marked @revoked in %s.", describe(key), t.places())
	}
	if t.lists(markerNone, t.policy.name(), key) {
		return false, nil
	}
	if certificate != nil && t.listsAtAnyPort(markerAuthority, certificate.SignatureKey) {
		return false, t.checkCertificate(certificate)
	}
	for path, e := range t.candidates(markerNone, t.policy.name()) {
		if e.covers(t.policy.name()) {
			return false, t.changed(key, path, e.line)
		}
	}
	if t.lists(markerNone, t.policy.Host, key) {
		return false, nil
	}
	if t.policy.Mode == AcceptNew {
		return true, nil
	}
	return false, refusal(t.policy, "its key (%s) is unknown: it is not in %s. Check that fingerprint and add the key there, "+
		"or set host-keys or accept-new-host-key for the target.", describe(key), t.places())
}

func (t *Trust) checkCertificate(certificate *ssh.Certificate) error {
	err := new(ssh.CertChecker).CheckCert(t.policy.Host, certificate)
	if certificate.CertType != ssh.HostCert {
		err = errors.New("it was issued for a user")
	}
	if err != nil {
		return refusal(t.policy, "its certificate is not valid (%v). Issue the host a new one.", err)
	}
	return nil
}

func (t *Trust) changed(key ssh.PublicKey, path string, line int) error {
	const finding = "its key has changed. It showed %s, which does not match %s. Someone may be intercepting the connection. If the host was rebuilt, %s"
	if path == "" {
		return refusal(t.policy, finding, describe(key), t.places(), "update host-keys.")
	}
	return refusal(t.policy, finding, describe(key), fmt.Sprintf("%s line %d", path, line),
		"remove the old key with: "+shellquote.Join("ssh-keygen", "-f", path, "-R", t.policy.name()))
}

func (t *Trust) places() string {
	if len(t.policy.Pinned) > 0 {
		return "the target's host-keys"
	}
	var paths []string
	for i, s := range t.sources {
		if i == 0 || len(s.entries) > 0 {
			paths = append(paths, s.path)
		}
	}
	return cmp.Or(strings.Join(paths, " or "), "any known_hosts file")
}

func plainKey(key ssh.PublicKey) ssh.PublicKey {
	if certificate, ok := key.(*ssh.Certificate); ok {
		return certificate.Key
	}
	return key
}

func describe(key ssh.PublicKey) string { return key.Type() + " " + ssh.FingerprintSHA256(key) }

func refusal(policy Policy, format string, args ...any) error {
	return fault.New(fault.Connect, "Host key verification failed for %s: %s", policy.name(), fmt.Sprintf(format, args...)).
		WithCode(fault.CodeHostKey)
}
