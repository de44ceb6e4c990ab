package adhoc_test

import (
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/testing/pdbtest"
	"github.com/rivet/rivet/internal/testing/pgtest"
)

const puppetDBConfig = `[global]
vardir = %[1]s
[puppetdb]
disable-update-checking = true
[database]
subname = //127.0.0.1:%[2]d/postgres
username = rivet
password = unused
[jetty]
host = 127.0.0.1
port = %[3]d
ssl-host = 127.0.0.1
ssl-port = %[4]d
ssl-ca-cert = %[1]s/ca.pem
ssl-cert = %[1]s/cert.pem
ssl-key = %[1]s/key.pem
`

// startPuppetDB returns the URL of Debian's PuppetDB, which demands a certificate of the authority's.
func startPuppetDB(t *testing.T, authority pdbtest.Identity) string {
	postgres := pgtest.Start(t)
	database, err := sql.Open("pgx", postgres.URL)
	require.NoError(t, err)
	defer database.Close()
	_, err = database.ExecContext(t.Context(), "CREATE EXTENSION pg_trgm")
	require.NoError(t, err)

	dir, plain, secure, own := t.TempDir(), pgtest.FreePort(t), pgtest.FreePort(t), authority.Issue(t, "localhost")
	for name, content := range map[string]string{
		"config.ini": fmt.Sprintf(puppetDBConfig, dir, postgres.Port, plain, secure), "ca.pem": authority.Cert, "cert.pem": own.Cert, "key.pem": own.Key,
		"auth.conf": `authorization: {version: 1, rules: [{match-request: {path: "/", type: path}, allow-unauthenticated: true, sort-order: 1, name: all}]}`,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	require.NoError(t, err)
	defer log.Close()
	// Its start is mostly the compiling of Clojure, which these flags make cheaper.
	server := exec.Command("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
		"-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote", "-Dclojure.spec.skip-macros=true",
		"-Xmx512m", "-cp", "/usr/share/puppetdb/puppetdb.jar", "clojure.main", "-m", "puppetlabs.puppetdb.core", "services",
		"--config", dir, "--bootstrap-config", "/etc/puppetdb/bootstrap.cfg")
	server.Stdout, server.Stderr = log, log
	require.NoError(t, server.Start())
	ended := make(chan struct{})
	go func() {
		_ = server.Wait() // It is killed.
		close(ended)
	}()
	t.Cleanup(func() {
		_ = server.Process.Kill()
		<-ended
		t.Logf("PuppetDB used %s of CPU", server.ProcessState.UserTime()+server.ProcessState.SystemTime())
		if said, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("%s", said[max(0, len(said)-4000):])
		}
	})
	for deadline := time.Now().Add(3 * harness.Patience); ; {
		if response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d/pdb/query/v4/nodes", plain)); err == nil {
			_, _ = io.Copy(io.Discard, response.Body)
			if _ = response.Body.Close(); response.StatusCode == http.StatusOK {
				return fmt.Sprintf("https://localhost:%d", secure)
			}
		}
		select {
		case <-ended:
			require.FailNow(t, "PuppetDB ended")
		case <-time.After(time.Second):
			require.True(t, time.Now().Before(deadline), "PuppetDB did not start")
		}
	}
}

const seedPlan = `plan demo::seed() {
  $uuids = {'h1' => 'web', 'h2' => 'db'}.map |$host, $role| {
    puppetdb_command('replace_facts', 5, {
      'certname' => $host, 'environment' => 'production', 'producer' => 'rivet', 'producer_timestamp' => Timestamp().strftime('%FT%TZ'),
      'values' => {'role' => $role, 'net' => {'names' => ["${role}.test", $host]}},
    })
  }
  ctrl::do_until('interval' => 0.5, 'limit' => 300) || { puppetdb_query(['from', 'factsets']).length == 2 }
  return $uuids.unique.length
}`

const usePlan = `plan demo::use(TargetSpec $targets) {
  $known = run_plan('puppetdb_fact', [$targets, 'stranger'])
  $applied = apply($targets, '_puppetdb' => 'real') {
    $peers = puppetdb_query('inventory[certname] { facts.role = "db" }').map |$row| { $row['certname'] }
    notify { "${facts['role']} uses ${peers.join} as ${puppetdb_fact($peers)['h2']['role']}": }
  }
  $refused = catch_errors() || { puppetdb_query('nodes[') }
  $inside = apply($targets, '_catch_errors' => true) { puppetdb_command('deactivate_node', 3, {'certname' => 'h1'}) }
  return({
    'known' => $known.keys, 'said' => $applied.first.report['logs'][0]['message'],
    'refused' => $refused.kind, 'inside' => $inside.first.error.msg,
  })
}`

func TestPuppetDB(t *testing.T) {
	t.Parallel()
	authority := pdbtest.NewAuthority(t)
	client := authority.Issue(t, "operator")
	settings := fmt.Sprintf("{server_urls: [%q, %q], cacert: ca.pem, cert: cert.pem, key: key.pem}", pdbtest.Down, startPuppetDB(t, authority))
	project := harness.NewProject(t, harness.Files{
		"bolt-project.yaml": "name: demo\npuppetdb: " + settings + "\npuppetdb-instances: {real: " + settings + "}\n",
		"ca.pem":            authority.Cert, "cert.pem": client.Cert, "key.pem": client.Key,
		"plans/seed.pp": seedPlan, "plans/use.pp": usePlan,
		"mapped.yaml": `targets: {_plugin: puppetdb, query: 'nodes[certname] {}', instance: real,
  target_mapping: {name: facts.net.names.0, uri: certname, vars: {role: facts.role, none: facts.absent}}}`,
	})
	var seeded struct{ Value int }
	project.Starter("plan", "run", "demo::seed", "--format", "json").Decode(&seeded)
	require.Equal(t, 2, seeded.Value)

	const web = `inventory[certname] { facts.role = "web" }`
	assert.Equal(t, map[string]string{"h1": "success"}, project.Run("command", "run", "true", "--query", web).Statuses())
	mapped := project.Run("command", "run", "hostname", "-t", "db.test", "-i", "mapped.yaml").Expect("completed")
	assert.Equal(t, "h2\n", mapped.Item("db.test").Value["stdout"])
	assert.Contains(t, mapped.Stderr, "facts.absent for 2 nodes")

	used := project.Run("plan", "run", "demo::use", "-q", web).Expect("completed")
	assert.Equal(t, []any{"h1"}, used.Value["known"])
	assert.Contains(t, used.Stderr, "no facts for stranger")
	assert.Equal(t, "web uses h2 as db", used.Value["said"])
	assert.Equal(t, "bolt/puppetdb-error", used.Value["refused"])
	assert.Contains(t, used.Value["inside"], "Only a plan can call puppetdb_command")

	failed := project.Run("apply", "-t", "h1", "--noop", "-e", `fail("${puppetdb_query('nodes {}').length} nodes")`)
	assert.Contains(t, failed.Item("h1").Problem().Msg, "2 nodes")
}
