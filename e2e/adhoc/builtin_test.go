package adhoc_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/testing/labtest"
)

// toyRepository offers two versions of a package with a service, and nothing else.
const toyRepository = `set -e; mkdir -p /srv/toy/p/DEBIAN /srv/toy/p/etc/init.d; cd /srv/toy
cat >p/etc/init.d/toy <<'END'; chmod 755 p/etc/init.d/toy
#!/bin/sh
### BEGIN INIT INFO
# Provides: toy
# Required-Start:
# Required-Stop:
# Default-Start: 2 3 4 5
# Default-Stop: 0 1 6
### END INIT INFO
case $1 in start | restart) touch /run/toy ;; stop) rm -f /run/toy ;; status) test -e /run/toy || exit 3 ;; esac
END
for v in 1.0 2.0; do
  printf 'Package: toy\nVersion: %s\nArchitecture: all\nMaintainer: lab\nDescription: toy\n' $v >p/DEBIAN/control
  dpkg-deb -b p toy_$v.deb
done
dpkg-scanpackages -m . >Packages
rm -rf /etc/apt/sources.list.d/* /var/lib/apt/lists/*
echo 'deb [trusted=yes] file:/srv/toy ./' >/etc/apt/sources.list
apt-get update`

func TestBuiltinTasks(t *testing.T) {
	t.Parallel()
	type value = map[string]any
	project := harness.NewProject(t, harness.Files{"inventory.yaml": "targets: [h1, {name: h2, uri: h2, features: [puppet-agent]}]\n"})
	for _, host := range []string{"h1", "h2"} {
		labtest.Run(t, host, toyRepository)
	}
	task := func(arguments ...string) harness.Run {
		return project.Run(append([]string{"task", "run", "-t", "all"}, arguments...)...)
	}
	for _, call := range []struct {
		arguments     []string
		shell, puppet value
	}{
		{[]string{"package", "action=install", "version=1.0"}, value{"status": "installed", "version": "1.0"}, nil},
		{[]string{"package", "action=status"},
			value{"status": "installed", "version": "1.0", "latest": "2.0"}, value{"status": "out of date", "version": "1.0", "latest": "2.0"}},
		{[]string{"package", "action=upgrade"}, value{"status": "installed", "old_version": "1.0", "version": "2.0"}, nil},
		{[]string{"service", "action=start"}, value{"status": "running"}, value{"status": "started"}},
		{[]string{"service", "action=enable"}, value{"enabled": "enabled"}, value{"status": "enabled"}},
		{[]string{"service", "action=status"}, value{"status": "running", "enabled": "enabled"}, value{"status": "running", "enabled": "true"}},
		{[]string{"package", "action=uninstall"}, value{"status": "uninstalled"}, nil},
	} {
		run := task(append(call.arguments, "name=toy")...).Expect("completed")
		if call.puppet == nil {
			call.puppet = call.shell
		}
		assert.Equal(t, call.shell, run.Item("h1").Value, call.arguments)
		assert.Equal(t, call.puppet, run.Item("h2").Value, call.arguments)
	}
	bothFail := map[string]string{"h1": "failure", "h2": "failure"}
	assert.Equal(t, bothFail, task("package", "action=install", "name=absent").Statuses())
	assert.Equal(t, bothFail, task("service", "action=start", "name=absent").Statuses())

	version := labtest.Run(t, "h1", "puppet --version")
	assert.Equal(t, version, task("puppet_agent::version").Item("h1").Value["version"])
	assert.Contains(t, task("puppet_agent::install").Item("h1").Value["_output"], "already installed")
	assert.Contains(t, task("puppet_agent::install", "version=9.9.9", "--noop").Item("h1").Value["_output"], "Would install")
	assert.Contains(t, task("puppet_agent::install", "version=9.9.9", "apt_source=file:///srv/mirror", "retry=0").Item("h1").Problem().Msg, "/srv/mirror/puppet-release-")
}

func TestTerraformsTasksRunOnATarget(t *testing.T) {
	t.Parallel()
	project := harness.NewProject(t, harness.Files{
		"my tf/main.tf": `variable "tags" { type = map(string) }
output "tags" { value = var.tags }`,
	})
	task := func(name string, arguments ...string) harness.Item {
		return project.Run(append([]string{"task", "run", name, "-t", "localhost", "dir=" + project.Dir + "/my tf"}, arguments...)...).Item("localhost")
	}
	assert.EqualValues(t, "terraform/apply-error", task("terraform::apply").Problem().Kind)
	assert.Contains(t, task("terraform::apply", `var={"tags": {"a": "it's"}}`, "state=other.tfstate").Value["stdout"], "Apply complete")
	assert.Subset(t, task("terraform::output", "state=other.tfstate").Value["tags"], map[string]any{"value": map[string]any{"a": "it's"}})
}

// The lab has neither systemd nor a Puppet server, so their commands are stand-ins. It is not parallel,
// as other tests need the real ones.
func TestBuiltinsThatNeedADaemon(t *testing.T) {
	labtest.Run(t, "h3", `mkdir -p /run/systemd/system; cd /usr/local/bin
cat >systemctl <<'END'; cat >puppet <<'END'; chmod 755 systemctl puppet
#!/bin/sh
case $1 in show) printf 'MainPID=7\nActiveState=%s\n' "$(cat /run/asked)" ;; is-enabled) echo disabled; exit 1 ;; *) echo "$*" >/run/asked ;; esac
END
#!/bin/sh
echo "$*"; case $* in *--noop) exit 2 ;; *) exit 6 ;; esac
END`)
	t.Cleanup(func() { labtest.Run(t, "h3", "rm -r /run/systemd /usr/local/bin/systemctl /usr/local/bin/puppet") })
	project := harness.NewProject(t, harness.Files{"plans/init.pp": `plan demo() {
  run_task('service', 'h3', 'action' => 'restart', 'name' => 'web')
  $changed = run_plan('puppet_agent::run', 'h3', 'environment' => 'test', 'noop' => true).first
  return(run_task('service', 'h3', 'action' => 'status', 'name' => 'web').first.value + {
    'agent' => [$changed['exitcode'], $changed.message =~ /--environment=test/, run_plan('puppet_agent::run', 'h3').ok] })
}`})
	assert.Equal(t, map[string]any{"status": "MainPID=7,ActiveState=restart web", "enabled": "disabled", "agent": []any{2.0, true, false}},
		project.Run("plan", "run", "demo").Expect("completed").Value)
}
