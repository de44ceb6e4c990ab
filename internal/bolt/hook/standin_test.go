package hook

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/remote/shellquote"
	"github.com/rivet/rivet/internal/testing/labtest"
)

const (
	standInDir = "/opt/stand-in"
	rocky      = `ID=rocky ID_LIKE="rhel centos fedora" VERSION_ID=9.4`
	suse       = `ID=sles ID_LIKE=suse VERSION_ID=15.6`
)

// disguise makes the host look like another distribution, whose commands only record their calls.
func disguise(t *testing.T, osRelease, manager, config string) attempt {
	t.Helper()
	script, err := os.ReadFile("testdata/stand-in.sh")
	require.NoError(t, err)
	labtest.Run(t, standInHost, "rm -rf /usr/bin/apt-get /tmp/calls "+standInDir+"; echo "+shellquote.Word(osRelease)+" >/etc/os-release")
	var commands []job.File
	for _, name := range []string{"curl", "rpm", "uname", manager} {
		commands = append(commands, job.File{Path: name, Content: script})
	}
	upload(t, standInHost, standInDir, commands)
	return attempt{host: standInHost, config: config, path: standInDir}
}

func calls(t *testing.T) []string {
	t.Helper()
	return strings.Split(labtest.Run(t, standInHost, "cat /tmp/calls"), "\n")
}

func TestReleasePackageURLs(t *testing.T) {
	const puppet, openvox = `{"plugin": "puppet_agent"}`, `{"plugin": "openvox_bootstrap"}`
	const ubuntu = `ID=ubuntu ID_LIKE=debian VERSION_ID=24.04 VERSION_CODENAME=noble UBUNTU_CODENAME=noble`
	for _, test := range []struct{ osRelease, config, url string }{
		{ubuntu, puppet, "https://apt.puppet.com/puppet-release-noble.deb"},
		{ubuntu, openvox, "https://apt.voxpupuli.org/openvox8-release-ubuntu24.04.deb"},
		{`ID=linuxmint ID_LIKE="ubuntu debian" VERSION_CODENAME=vera UBUNTU_CODENAME=jammy`, puppet, "https://apt.puppet.com/puppet-release-jammy.deb"},
		{ubuntu, `{"plugin": "puppet_agent", "collection": "puppetcore8", "password": "k"}`, "https://apt-puppetcore.puppet.com/public/puppet8-release-noble.deb"},
		{rocky, `{"plugin": "puppet_agent", "collection": "puppet8-nightly"}`, "https://nightlies.puppet.com/yum/puppet8-nightly-release-el-9.noarch.rpm"},
		{rocky, `{"plugin": "openvox_bootstrap", "version": "7.37.2"}`, "https://yum.voxpupuli.org/openvox7-release-el-9.noarch.rpm"},
		{`ID=rhel ID_LIKE=fedora VERSION_ID=8.10`, puppet, "https://yum.puppet.com/puppet-release-el-8.noarch.rpm"},
		{`ID=ol ID_LIKE=fedora VERSION_ID=9.3`, puppet, "https://yum.puppet.com/puppet-release-el-9.noarch.rpm"},
		{`ID=fedora VERSION_ID=40`, puppet, "https://yum.puppet.com/puppet-release-fedora-40.noarch.rpm"},
		{`ID=amzn ID_LIKE="centos rhel fedora" VERSION_ID=2`, puppet, "https://yum.puppet.com/puppet-release-el-7.noarch.rpm"},
		{`ID=amzn ID_LIKE=fedora VERSION_ID=2023`, puppet, "https://yum.puppet.com/puppet-release-amazon-2023.noarch.rpm"},
		{suse, puppet, "https://yum.puppet.com/puppet-release-sles-15.noarch.rpm"},
		{`ID=other`, `{"plugin": "puppet_agent", "absolute_source": "https://mirror.test/r.rpm"}`, "https://mirror.test/r.rpm"},
	} {
		disguise(t, test.osRelease, "dnf", test.config).run(t)
		assert.Equal(t, "GET "+test.url, calls(t)[0])
	}
}

func TestYumMirrorWithCredentials(t *testing.T) {
	run := disguise(t, rocky, "yum", `{"plugin": "puppet_agent", "collection": "puppetcore8", "version": "8.11.0",
		"yum_source": "https://mirror.test/yum/", "password": "a/&\\b"}`)
	labtest.Run(t, standInHost, "touch /tmp/locked")
	run.succeeds(t)
	assert.Equal(t, []string{
		"GET https://forge-key:a%2F&%5Cb@mirror.test/yum/puppet8-release-el-9.noarch.rpm",
		"yum -y --setopt=exit_on_lock=true install release.rpm",
		"yum -y --setopt=exit_on_lock=true install release.rpm",
		"GET https://forge-key:a%2F&%5Cb@mirror.test/yum/puppet8/el/9/x86_64/repodata/repomd.xml",
		"yum -y --setopt=exit_on_lock=true install puppet-agent-8.11.0",
	}, calls(t))
	assert.Equal(t, "600\n[puppet8]\nusername=forge-key\npassword=a/&\\b\nbaseurl=https://mirror.test/yum/puppet8/el/9/$basearch",
		labtest.Run(t, standInHost, "cd /etc/yum.repos.d; stat -c %a release.repo; cat release.repo"))
}

func TestOtherPackageManagers(t *testing.T) {
	for _, test := range []struct{ osRelease, manager, plugin, last string }{
		{rocky, "dnf", "package", "dnf -y --setopt=exit_on_lock=true install puppet"},
		{rocky, "dnf", "openvox_bootstrap", "dnf -y --setopt=exit_on_lock=true install openvox-agent"},
		{suse, "zypper", "package", "zypper --non-interactive --gpg-auto-import-keys install --no-recommends puppet"},
		{suse, "zypper", "puppet_agent", "zypper --non-interactive --gpg-auto-import-keys install --no-recommends --oldpackage puppet-agent"},
		{"ID=alpine", "apk", "package", "apk add puppet"},
	} {
		disguise(t, test.osRelease, test.manager, `{"plugin": "`+test.plugin+`"}`).succeeds(t)
		made := calls(t)
		assert.Equal(t, test.last, made[len(made)-1])
	}
	disguise(t, suse, "zypper", `{"plugin": "puppet_agent"}`).succeeds(t)
	assert.Equal(t, []string{"GET https://yum.puppet.com/RPM-GPG-KEY-puppet-20250406", "rpm --import"}, calls(t)[1:3], "the key comes before the release package")
	assert.Contains(t, disguise(t, "ID=arch VERSION_ID=1", "pacman", `{"plugin": "package"}`).fails(t), "arch 1 has none of")
}
