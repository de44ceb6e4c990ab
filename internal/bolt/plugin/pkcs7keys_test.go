package plugin

import (
	"crypto/rsa"
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/fault"
)

func (p *project) createKeys(force bool) error {
	_, err := NewResolver(p.Config).CreateKeys(p.t.Context(), PKCS7, force)
	return err
}

func (p *project) encrypt(plain string) string {
	p.t.Helper()
	encrypted, err := NewResolver(p.Config).Encrypt(p.t.Context(), PKCS7, plain)
	require.NoError(p.t, err)
	return encrypted.(string)
}

func (p *project) decrypt(encrypted string) any {
	p.t.Helper()
	plain, err := NewResolver(p.Config).Decrypt(p.t.Context(), PKCS7, encrypted)
	require.NoError(p.t, err)
	return plain
}

// Bolt's plugin makes the same calls to Ruby's OpenSSL as eyaml does.
func TestValuesPassToAndFromEyaml(t *testing.T) {
	for maker, makeKeys := range map[string]func(*project){
		"our keys":     func(p *project) { require.NoError(p.t, p.createKeys(false)) },
		"eyaml's keys": func(p *project) { p.run("", "eyaml", "createkeys") },
	} {
		t.Run(maker, func(t *testing.T) {
			t.Parallel()
			const plain = "pä ss\r\n\"word\"\n"
			p := newProject(t, files{"plain": plain})
			makeKeys(p)
			assert.Equal(t, plain, p.decrypt(string(p.run("", "eyaml", "encrypt", "-o", "block", "-f", "plain"))))
			assert.Equal(t, plain, string(p.run("", "eyaml", "decrypt", "-s", p.encrypt(plain))))
		})
	}
}

func TestEncrypt(t *testing.T) {
	p := newProject(t, nil)
	require.NoError(t, p.createKeys(false))
	for _, plain := range []string{"", strings.Repeat("x", 16), strings.Repeat("é", 5000)} {
		assert.Equal(t, plain, p.decrypt(p.encrypt(plain)))
	}
	_, err := NewResolver(p.Config).Encrypt(t.Context(), PKCS7, "caf\xe9")
	require.ErrorContains(t, err, "not UTF-8")

	require.NoError(t, os.Remove(filepath.Join(p.ProjectDir, "keys/private_key.pkcs7.pem")))
	der, err := base64.StdEncoding.DecodeString(encryptedValue.FindStringSubmatch(p.encrypt("the public key is enough"))[1])
	require.NoError(t, err)
	assert.Contains(t, string(p.run(string(der), "openssl", "asn1parse", "-inform", "DER")), "aes-256-cbc")
}

func TestCreateKeys(t *testing.T) {
	p := newProject(t, files{"vault/key.pem": "old", "taken/file": ""})
	in := func(path string) string { return filepath.Join(p.ProjectDir, path) }
	require.NoError(t, os.Symlink("vault/key.pem", in("link.pem")))

	p.configure(`pkcs7: {private_key: link.pem, public_key: deep/er/public.pem, keysize: 1024}`)
	assert.Equal(t, kindKeysExist, fault.From(p.createKeys(false)).Kind, "half of a pair is kept too")
	assert.NoFileExists(t, in("deep/er/public.pem"))
	require.NoError(t, p.createKeys(true))
	certificate, _, err := loadKeyPair(in("deep/er/public.pem"), in("vault/key.pem"))
	require.NoError(t, err, "the link is followed")
	assert.Equal(t, 1024, certificate.PublicKey.(*rsa.PublicKey).N.BitLen())

	for settings, message := range map[string]string{
		`{keysize: 512}`: "from 1024 to 16384", `{keysize: big}`: "a whole number", `{public_key: a, private_key: ./a}`: "two files",
		`{keysize: 1024, public_key: deep/er/public.pem, private_key: taken}`:        "not a file",
		`{keysize: 1024, public_key: deep/er/public.pem, private_key: taken/file/k}`: "not a directory",
	} {
		p.configure("pkcs7: " + settings)
		require.ErrorContains(t, p.createKeys(true), message)
	}
	_, _, err = loadKeyPair(in("deep/er/public.pem"), in("vault/key.pem"))
	require.NoError(t, err, "a failure leaves the pair whole")
}

func TestListedPluginsAreBuiltIn(t *testing.T) {
	r := NewResolver(Config{})
	for name := range builtinOffers()["resolve_reference"] {
		assert.NotNil(t, r.builtin(name), name)
	}
}
