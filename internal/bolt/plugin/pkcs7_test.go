package plugin

import (
	"encoding/base64"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/fault"
)

// run executes a program in the project and returns its stdout.
func (p *project) run(stdin string, argv ...string) []byte {
	p.t.Helper()
	var stderr strings.Builder
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir, command.Stdin, command.Stderr = p.ProjectDir, strings.NewReader(stdin), &stderr
	stdout, err := command.Output()
	require.NoError(p.t, err, stderr.String())
	return stdout
}

func TestPKCS7(t *testing.T) {
	const public, private = "keys/public_key.pkcs7.pem", "keys/private_key.pkcs7.pem"
	p := newProject(t, files{"keys/.keep": ""})
	// Bolt and eyaml make certificates with no subject and the same serial, so all look alike.
	for certificate, key := range map[string]string{public: private, "other.crt": "other.key"} {
		p.run("", "openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/", "-set_serial", "1", "-keyout", key, "-out", certificate)
	}
	encrypt := func(plain, certificate string) []byte {
		return p.run(plain, "openssl", "smime", "-encrypt", "-binary", "-aes-256-cbc", "-outform", "DER", certificate)
	}
	reference := func(der []byte) string {
		folded := regexp.MustCompile(".{1,60}").ReplaceAllString(base64.StdEncoding.EncodeToString(der), "$0\n  ")
		return "_plugin: pkcs7\nencrypted_value: >\n  ENC[PKCS7," + folded + "]\n"
	}
	secret := encrypt("pässword\n", public)
	p.gives(reference(secret), `"pässword\n"`)
	p.fails(reference(secret[:100]), fault.Plugin, "Copy it again")
	p.fails(`{_plugin: pkcs7, encrypted_value: canary}`, fault.Plugin, "ENC[PKCS7,")
	p.fails(reference(secret)+"private_key: none.pem", fault.Plugin, "none.pem")
	p.fails(reference(secret)+"private_key: other.key", fault.Plugin, "does not match")

	badPadding := encrypt(strings.Repeat("canary", 3), public)
	badPadding[len(badPadding)-17] ^= 0x80
	p.fails(reference(badPadding), fault.Plugin, "damaged")

	other := reference(encrypt("canary", "other.crt"))
	p.fails(other, fault.Plugin, "key pair")
	p.configure(`pkcs7: {private_key: other.key, public_key: other.crt, keysize: 2048}`)
	p.gives(other, "canary")
}
