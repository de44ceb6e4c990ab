package hook

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/testing/labtest"
)

const (
	alreadyThere = "The Puppet agent is already installed."
	agentVersion = "cat /opt/puppetlabs/puppet/VERSION"
)

func (r *repository) config(plugin, more string) string {
	return fmt.Sprintf(`{"plugin": %q, "apt_source": %q %s}`, plugin, r.url, more)
}

func TestAgentAlreadyThereNeedsNoRootOrDownload(t *testing.T) {
	t.Parallel()
	repo := serveRepository(t, "", nil)
	installed := labtest.Run(t, agentHost, "puppet --version")
	for _, config := range []string{
		`{"plugin": "package"}`,
		repo.config("puppet_agent", ""),
		repo.config("puppet_agent", `, "version": "`+installed+`"`),
		repo.config("openvox_bootstrap", `, "version": "latest"`),
	} {
		assert.Equal(t, alreadyThere, attempt{host: agentHost, user: "deploy", config: config}.succeeds(t), config)
	}
	assert.Empty(t, repo.requested())
}

// holdDpkgLock keeps a real dpkg in the middle of an installation until release is called.
func holdDpkgLock(t *testing.T, repo *repository, host string) (release func()) {
	t.Helper()
	repo.addPackage(t, "slow.deb", "slow", "1", files{"DEBIAN/preinst": "#!/bin/sh\ncat\n"})
	holder := labtest.Host(host).Command("sh", "-c", `wget -qO /tmp/slow.deb "$0" && dpkg -i /tmp/slow.deb`, repo.url+"/slow.deb")
	stdin, err := holder.StdinPipe()
	require.NoError(t, err)
	stdout, err := holder.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, holder.Start())
	_, err = bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	return func() {
		assert.NoError(t, stdin.Close())
		assert.NoError(t, holder.Wait())
	}
}

func TestPackageInstallsTheDistributionsAgent(t *testing.T) {
	t.Parallel()
	labtest.Run(t, packageHost, "rm -r /var/lib/apt/lists/*") // as on a new cloud image
	assert.Contains(t, attempt{host: packageHost, config: `{"plugin": "package", "package": "no-such-agent"}`}.fails(t), "none of these packages: no-such-agent")
	labtest.Run(t, packageHost, "rm -r /var/lib/apt/lists/*")

	assert.Equal(t, "Installed puppet-agent.", attempt{host: packageHost, config: `{"plugin": "package"}`}.succeeds(t))
	assert.Regexp(t, `^\d+\.\d+`, labtest.Run(t, packageHost, "puppet --version"))
	assert.Empty(t, labtest.Run(t, packageHost, "pgrep -x puppet; find /etc/rc?.d -name 'S*puppet'"))
}

func TestPuppetAgentFromAMirror(t *testing.T) {
	t.Parallel()
	var busy atomic.Bool
	repo := serveRepository(t, osRelease(t, "$VERSION_CODENAME"), func(w http.ResponseWriter, _ *http.Request) bool {
		if !busy.CompareAndSwap(false, true) {
			return false
		}
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	})
	// These are older than Debian's package of the same name, which must not be taken instead.
	repo.publish(t, "puppet6", "http://apt.puppet.com", "puppet-agent", "6.1.0-1"+repo.suite, "6.10.0-1"+repo.suite)
	labtest.Run(t, puppetHost, "echo 127.0.0.1 apt.puppet.com >>/etc/hosts")
	install := func(more string) attempt {
		return attempt{host: puppetHost, config: repo.config("puppet_agent", `, "collection": "puppet6"`+more)}
	}

	install(`, "version": "6.1.0", "stop_service": true`).succeeds(t)
	assert.Equal(t, "6.1.0", labtest.Run(t, puppetHost, agentVersion+"; test ! -e /run/agent"))
	assert.Equal(t, alreadyThere, install("").succeeds(t))

	assert.Contains(t, install(`, "version": "6.2.0"`).fails(t), "newest versions: 6.10.0-1"+repo.suite+" 6.1.0")
	install(`, "version": "latest"`).succeeds(t)
	assert.Equal(t, "6.10.0", labtest.Run(t, puppetHost, agentVersion+"; test -e /run/agent"))
}

func TestOpenvoxWaitsForThePackageLock(t *testing.T) {
	t.Parallel()
	repo := serveRepository(t, osRelease(t, "$ID$VERSION_ID"), nil)
	repo.publish(t, "openvox8", repo.url, "openvox-agent", "8.20.0-1+"+repo.suite)
	labtest.Run(t, openvoxHost, "rm /usr/bin/curl") // leaves wget
	release := holdDpkgLock(t, repo, openvoxHost)

	message := attempt{host: openvoxHost, config: repo.config("openvox_bootstrap", `, "lock_timeout": 1`)}.fails(t)
	assert.Regexp(t, `(?s)held the package lock for 1 s.*held by process \d+ \(dpkg\)`, message)

	labtest.Run(t, openvoxHost, "rm -r /tmp/rivet-*")
	released := make(chan struct{})
	go func() {
		defer close(released)
		defer release()
		assert.Eventually(t, func() bool {
			_, err := labtest.Host(openvoxHost).Run("grep -q 'Could not get lock' /tmp/rivet-*/log")
			return err == nil
		}, 2*time.Minute, 100*time.Millisecond)
	}()
	ended := attempt{host: openvoxHost, config: repo.config("openvox_bootstrap", "")}.run(t)
	<-released
	require.Nil(t, ended.failure)
	assert.Contains(t, ended.progress, "Waiting for another program")
	assert.Equal(t, "8.20.0", labtest.Run(t, openvoxHost, agentVersion))
}

func TestPuppetCoreCredentials(t *testing.T) {
	t.Parallel()
	const key = `canary/&$x'@\n`
	repo := serveRepository(t, osRelease(t, "$VERSION_CODENAME"), func(w http.ResponseWriter, r *http.Request) bool {
		// The client is waiting for this answer, so its arguments are on show.
		arguments, err := labtest.Host(coreHost).Run("ps -eww -o args")
		assert.NoError(t, err)
		assert.NotContains(t, arguments, "canary")
		if user, password, _ := r.BasicAuth(); user == "forge-key" && password == key {
			return false
		}
		w.WriteHeader(http.StatusUnauthorized)
		return true
	})
	repo.publish(t, "puppet8", repo.url, "puppet-agent", "8.11.0-1"+repo.suite)
	install := func(password string) attempt {
		return attempt{host: coreHost, config: repo.config("puppet_agent", fmt.Sprintf(`, "collection": "puppetcore8", "password": %q`, password))}
	}

	refused := install("canary-wrong").run(t)
	require.ErrorContains(t, refused.failure, "401")
	assert.NotContains(t, refused.failure.Msg+refused.progress, "canary")
	assert.Len(t, repo.requested(), 1)

	install(key).succeeds(t)
	assert.Equal(t, "600", labtest.Run(t, coreHost, "stat -c %a /etc/apt/auth.conf.d/apt-puppetcore-puppet.conf"))
	assert.NotContains(t, labtest.Run(t, coreHost, "cat /run/agent /etc/apt/sources.list.d/*"), "canary")
}

func TestFailuresNameTheWayOut(t *testing.T) {
	t.Parallel()
	repo := serveRepository(t, "", nil)
	config := repo.config("puppet_agent", `, "yum_source": "`+repo.url+`/yum"`)
	run := attempt{host: failureHost, config: config}

	assert.Contains(t, attempt{host: failureHost, user: "deploy", config: config}.fails(t), "--run-as root")

	labtest.Run(t, failureHost, `printf '%s\n' ID=debian VERSION_CODENAME=zurg 'PRETTY_NAME="Debian \"99\" \\ z"' >/etc/os-release`)
	for _, then := range []string{"rm /usr/bin/curl", "rm /usr/bin/wget", "rm /usr/lib/apt/apt-helper"} {
		message := run.fails(t)
		assert.Contains(t, message, `Debian "99" \ z: after `+repo.url+"/puppet-release-zurg.deb, "+repo.url+"/puppet8-release-zurg.deb was not found (404)")
		assert.Regexp(t, "plugin: openvox_bootstrap.*plugin: package", message)
		labtest.Run(t, failureHost, then)
	}
	assert.Contains(t, run.fails(t), "neither curl nor wget")

	labtest.Run(t, failureHost, `printf '%s\n' ID=plan9 VERSION_ID=4 >/etc/os-release`)
	message := run.fails(t)
	assert.Contains(t, message, repo.url+"/yum has puppet-agent for plan9 4")
	assert.Equal(t, strings.Repeat("/puppet-release-zurg.deb/puppet8-release-zurg.deb", 3), strings.Join(repo.requested(), ""), "nothing is retried")
}
