package puppet

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHintsNameOnlyModulesThatAreMissing(t *testing.T) {
	found := newProject(t, map[string]string{"modules/here/manifests/init.pp": ""}).mods
	for message, want := range map[string]string{
		"Unknown resource type: 'ssh_authorized_key'": "puppetlabs/sshkeys_core",
		"Resource type not found: Mount":              "puppetlabs/mount_core",
		"Unknown function: 'vault::secret'.":          "puppetlabs/vault",
		"Could not find a plan named 'peadm::up'.":    "starter module add OWNER/peadm",
		"'x' references an unresolved type 'Db::Url'": `"db"`,
		"Could not find class ::nginx for web1":       `"nginx"`,
	} {
		assert.Contains(t, compileHint(message, found), want)
	}
	for _, message := range []string{"Unknown resource type: 'fiel'", "Could not find class ::here::typo for web1", "boom"} {
		assert.Empty(t, compileHint(message, found))
	}
}

func TestAnUnknownFunctionMayBeStdlibs(t *testing.T) {
	const message = "Unknown function: 'pick'."
	assert.Contains(t, compileHint(message, nil), "starter module install")
	assert.Empty(t, compileHint(message, newProject(t, map[string]string{"modules/stdlib/manifests/init.pp": ""}).mods))
}

func TestATargetThatLacksATypeNamesItsModule(t *testing.T) {
	site := newProject(t, map[string]string{"modules/cron_core/lib/puppet/type/cron.rb": "Puppet::Type.newtype(:cron) { newparam(:name) }"})
	n := host("h1")
	catalog, err := start(t, site.config()).Compile(t.Context(), sitePP("cron { tidy: }"), n.Target, []byte("{}"))
	require.NoError(t, err)
	work, err := ApplyJob(n, newProject(t, nil).bundle(t, ApplyBundle), catalog.JSON, ApplyOptions{})
	require.NoError(t, err)
	_, failure := ParseApply(onH1().run(t, work))
	assert.ErrorContains(t, failure, "The target lacks the module cron_core")
}
