package hostkeys

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

func key(number int) ssh.PublicKey {
	public, _ := ssh.NewPublicKey(ed25519.PublicKey(binary.BigEndian.AppendUint64(make([]byte, 24), uint64(number))))
	return public
}

func text(number int) string { return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key(number)))) }

func policyFor(t testing.TB, content string) Policy {
	path := filepath.Join(t.TempDir(), "known_hosts")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return Policy{Host: "web", Port: 22, UserFiles: []string{path}}
}

func verify(store *Store, policy Policy, key ssh.PublicKey) error {
	trust, err := store.Load(policy)
	if err != nil {
		return err
	}
	return trust.Verify(key)
}

func TestLines(t *testing.T) {
	junk := "# note\n\nweb\nweb ssh-ed25519 !!\nweb ssh-new AAAAB3NzaC1uZXc=\n@odd web OTHER\n|1|x OTHER\nweb 1024 35 99\n"
	for _, c := range []struct {
		content string
		port    int
		refusal string
	}{
		{junk + "db,WEB KEY comment", 22, ""},
		{"\ufeff  web\tKEY\r\n", 22, ""},
		{"web OTHER\nweb KEY", 22, ""},
		{"w?b* KEY", 22, ""},
		{knownhosts.HashHostname("[web]:2222") + " KEY", 2222, ""},
		{"web KEY", 2222, ""},
		{junk, 22, "unknown"},
		{"*,!web KEY", 22, "unknown"},
		{"[web]:2222 KEY", 22, "unknown"},
		{"web OTHER", 2222, "unknown"},
		{"@cert-authority web KEY", 22, "unknown"},
		{junk + "web OTHER", 22, "line 9"},
		{"web KEY\n[web]:2222 OTHER", 2222, "changed"},
		{"web KEY\n@revoked * KEY", 22, "@revoked"},
	} {
		for _, rest := range []string{"", enoughToIndex} {
			policy := policyFor(t, strings.NewReplacer("KEY", text(1), "OTHER", text(2)).Replace(c.content)+rest)
			policy.Port = c.port
			if err := verify(NewStore(), policy, key(1)); c.refusal == "" {
				assert.NoError(t, err, c.content)
			} else {
				assert.ErrorContains(t, err, c.refusal, c.content)
			}
		}
	}
}

var enoughToIndex = strings.Repeat("\ndb "+text(3), maxUnindexed+1) + "\n"

// ecdsaText is a key of another type.
func ecdsaText(t testing.TB) string {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	public, err := ssh.NewPublicKey(&private.PublicKey)
	require.NoError(t, err)
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(public)))
}

func TestLinesAfterTheIndexCount(t *testing.T) {
	store, policy := NewStore(), policyFor(t, enoughToIndex)
	require.ErrorContains(t, verify(store, policy, key(1)), "unknown")
	added := "web " + ecdsaText(t) + "\n@revoked db " + text(3) + "\n"
	require.NoError(t, os.WriteFile(policy.UserFiles[0], []byte(enoughToIndex+added), 0o600))

	for host, first := range map[string]string{"web": ssh.KeyAlgoECDSA256, "db": ssh.KeyAlgoED25519} {
		policy.Host = host
		trust, err := store.Load(policy)
		require.NoError(t, err)
		assert.Equal(t, first, trust.Order([]string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256})[0], host)
		assert.False(t, trust.Allows(key(3)), host)
	}
}

func TestOnlyOneOfRivalKeysIsRecorded(t *testing.T) {
	policy := policyFor(t, "db "+text(99))
	policy.Mode = AcceptNew
	var accepted atomic.Int64
	var all sync.WaitGroup
	for i := range 20 {
		all.Go(func() {
			if verify(NewStore(), policy, key(i)) == nil {
				accepted.Add(1)
			}
		})
	}
	all.Wait()
	assert.EqualValues(t, 1, accepted.Load())
	content, err := os.ReadFile(policy.UserFiles[0])
	require.NoError(t, err)
	assert.Regexp(t, `^db \S+ \S+\nweb \S+ \S+\n$`, string(content))

	policy.Host = "*"
	assert.ErrorContains(t, verify(NewStore(), policy, key(1)), "pattern")
}

func TestEditsAreNoticed(t *testing.T) {
	store, policy := NewStore(), policyFor(t, "db "+text(3)+"\n")
	require.ErrorContains(t, verify(store, policy, key(1)), "unknown")
	for number, content := range []string{"db " + text(3) + "\nweb " + text(0) + "\n", "db " + text(3) + "\nweb " + text(1) + "\n"} {
		require.NoError(t, os.WriteFile(policy.UserFiles[0], []byte(content), 0o600))
		require.NoError(t, verify(store, policy, key(number)))
		require.ErrorContains(t, verify(store, policy, key(1-number)), "line 2")
	}
}

func TestPinnedKeysReplaceTheFiles(t *testing.T) {
	policy := policyFor(t, "web "+text(1))
	policy.Mode, policy.Pinned = AcceptNew, []string{text(2)}
	require.NoError(t, verify(NewStore(), policy, key(2)))
	require.ErrorContains(t, verify(NewStore(), policy, key(1)), "update host-keys")
	policy.Pinned = []string{text(2), "SHA256:abc"}
	require.ErrorContains(t, verify(NewStore(), policy, key(2)), "item 2 of host-keys")
}

// BenchmarkLogin checks one host of 100,000, which each have two types of key.
func BenchmarkLogin(b *testing.B) {
	const hosts = 100_000
	second := ecdsaText(b)
	for form, written := range map[string]func(string) string{"plain": strings.ToLower, "hashed": knownhosts.HashHostname} {
		b.Run(form, func(b *testing.B) {
			var content strings.Builder
			for i := range hosts {
				name := fmt.Sprint("web", i)
				fmt.Fprintf(&content, "%s %s\n%s %s\n", written(name), text(i), written(name), second)
			}
			store, policy := NewStore(), policyFor(b, content.String())
			require.NoError(b, os.Chtimes(policy.UserFiles[0], time.Time{}, time.Unix(0, 0)))
			_, err := store.Load(policy)
			require.NoError(b, err)
			for i := 0; b.Loop(); i = (i + 7919) % hosts {
				policy.Host = fmt.Sprint("web", i)
				trust, err := store.Load(policy)
				require.NoError(b, err)
				trust.Order(ssh.SupportedAlgorithms().HostKeys)
				require.NoError(b, trust.Verify(key(i)))
			}
		})
	}
}
