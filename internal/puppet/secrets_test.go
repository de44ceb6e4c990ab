package puppet

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/testing/labtest"
)

func TestADeferredSecretStaysSensitiveWherePuppetIsLazy(t *testing.T) {
	labtest.Run(t, "h1", "echo old >/root/deferred")
	site := newProject(t, map[string]string{
		// Facts load before Deferred values resolve, so this gives any Puppet the default of version 8.
		"lib/facter/lazy.rb": "Puppet[:preprocess_deferred] = false",
		"lib/puppet/functions/site/secret.rb": `Puppet::Functions.create_function(:'site::secret') do
			def secret; Puppet::Pops::Types::PSensitiveType::Sensitive.new('canary'); end
		end`,
	})
	value, failure := site.apply(t, `
		file { '/root/deferred': content => Deferred('site::secret') }
		exec { listed: command => '/bin/true', environment => [Deferred('join', [['A', 'b'], '='])] }`, ApplyOptions{Noop: true})
	require.Nil(t, failure)
	assert.Len(t, Changes(value), 2)
	assert.NotContains(t, encode(t, value), "canary")
}

func TestWhatWasDecryptedIsMasked(t *testing.T) {
	site := newProject(t, map[string]string{
		"hiera.yaml": `{version: 5, hierarchy: [{name: secrets, lookup_key: eyaml_lookup_key, path: common.eyaml,
  options: {pkcs7_private_key: keys/private_key.pkcs7.pem, pkcs7_public_key: keys/public_key.pkcs7.pem}}]}`,
		"data/common.eyaml": "",
	})
	encrypt := exec.CommandContext(t.Context(), "sh", "-ec", "eyaml createkeys >&2; eyaml encrypt -o string -s Canary-eyaml")
	encrypt.Dir = site.dir
	encrypted, err := encrypt.Output()
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(site.dir, "data/common.eyaml"), append([]byte("password: "), encrypted...), 0o600))
	labtest.Run(t, "h1", `printf 'port=80\nuser=app\npassword=canary-before\n' >/root/app.conf`)
	compiler, n := start(t, site.config()), host("h1")
	n.Target.Vars, n.Target.Secrets = data.Map{"key": "canary-line-1\ncanary-line-2"}, []string{"canary-line-1\ncanary-line-2"}

	compiled, err := compiler.Compile(t.Context(), sitePP(`
		$password = lookup('password')
		notice("using $password")
		file { '/root/app.conf': content => "port=443\nuser=app\npassword=$password\n$key\n" }
		notify { $password: }
		exec { "/bin/echo $password && false": provider => shell, noop => false }`), n.Target, []byte("{}"))
	require.NoError(t, err)
	assert.Equal(t, "[Notice: using [redacted]]", fmt.Sprint(compiled.Logs))
	catalog, err := ReadCatalog(compiled.Stored())
	require.NoError(t, err)
	work, err := ApplyJob(n, site.bundle(t, ApplyBundle), catalog.JSON, ApplyOptions{Noop: true})
	require.NoError(t, err)
	outcome := onH1().run(t, work)
	require.Contains(t, string(outcome.Stdout), "+password=Canary-eyaml")

	value, failure := ParseApply(outcome, catalog.Secrets...)
	require.NotNil(t, failure)
	assert.NotRegexp(t, "(?i)canary", encode(t, value)+failure.Msg)
	changes := Changes(value)
	require.Len(t, changes, 3)
	assert.Contains(t, changes[0].Diff, "-port=80\n+port=443\n user=app\n-[redacted]\n+password=[redacted]\n+[redacted]\n+[redacted]")
	assert.Equal(t, "[redacted]", changes[2].Output)

	_, err = compiler.Compile(t.Context(), sitePP(`fail("bad ${lookup('password')}")`), n.Target, []byte("{}"))
	assert.ErrorContains(t, err, "bad [redacted]")
}

func TestMask(t *testing.T) {
	hide := newMask([]string{"abcdef", "defghi", `it's "so"`, "no", "failed"})
	for plain, want := range map[string]string{
		"1 abcdefghi 2 abcdef":    "1 [redacted] 2 [redacted]",
		`changed to 'it\'s "so"'`: "changed to '[redacted]'",
		`{"key":"it's \"so\""}`:   `{"key":"[redacted]"}`,
		"nothing":                 "nothing",
	} {
		assert.Equal(t, want, hide.text(plain))
	}
	report := hide.report(decode(t, []byte(`{"status":"failed","resource_statuses":{"Notify[abcdef]":{},"Notify[defghi]":{}}}`)))
	assert.JSONEq(t, `{"status":"failed","resource_statuses":{"Notify[[redacted]]":{},"Notify[[redacted]]'":{}}}`, encode(t, report))
}
