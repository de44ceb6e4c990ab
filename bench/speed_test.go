package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/testing/labtest"
)

// debianModules holds stdlib, on the controller and on every host.
const debianModules = "/usr/share/puppet/modules"

// shortWork multiplies the rounds of work that takes about a second, whose times vary more.
const shortWork = 3

// labProject is testdata/project, with stdlib and the lab's first hosts.
func labProject(b *testing.B, count int) (project *harness.Project, hosts []string) {
	b.Helper()
	for i := range count {
		hosts = append(hosts, fmt.Sprint("h", i+1))
	}
	project = harness.NewProject(b, harness.Files{
		"bolt-project.yaml": "name: bench\nanalytics: false\nmodulepath: [" + debianModules + "]\n",
		"inventory.yaml": fmt.Sprintf("config:\n  ssh: {user: root, private-key: %s, interpreters: {.rb: /usr/bin/ruby}}\ntargets: [%s]\n",
			labtest.Key(), strings.Join(hosts, ", ")),
		"hosts.txt": strings.Join(hosts, "\n") + "\n",
	})
	project.Copy("testdata/project")
	project.Env = append(project.Env, "LC_ALL=C.UTF-8")
	return project, hosts
}

func remove(b *testing.B, project *harness.Project, path string) {
	b.Helper()
	require.NoError(b, os.RemoveAll(filepath.Join(project.Dir, path)))
}

// ansible runs one of Ansible's programs. Its connections do not outlast it by much, so that
// they weigh on no other contender.
func ansible(program string, arguments ...string) []string {
	return append([]string{
		"env", "ANSIBLE_SSH_ARGS=-o ControlMaster=auto -o ControlPersist=5s", "ANSIBLE_SSH_CONTROL_PATH_DIR=" + labtest.Dir() + "/run",
		program, "-i", "hosts.txt",
	}, arguments...)
}

// serverSettles is long enough for the local server to do the work that it puts off at its start.
const serverSettles = 4 * time.Second

func startServer(t testing.TB, project *harness.Project) {
	t.Helper()
	succeed(t, project, "starter", "server", "env")
	time.Sleep(serverSettles)
}

func BenchmarkOneHost(b *testing.B) {
	project, _ := labProject(b, 1)
	startServer(b, project)
	compare(b, project, "command run true, 1 host", shortWork**rounds,
		&contender{name: "ssh", command: []string{"ssh", "h1", "true"}},
		&contender{name: "rivet, server up", command: []string{"starter", "command", "run", "true", "-t", "h1"}, limit: 2},
		&contender{name: "bolt", command: []string{"bolt", "command", "run", "true", "-t", "h1"}},
		&contender{name: "ansible", command: ansible("ansible", "all", "-m", "raw", "-a", "true"), once: true},
	)
}

func BenchmarkColdStart(b *testing.B) {
	project, _ := labProject(b, 1)
	rivet := []string{"starter", "command", "run", "true", "-t", "h1"}
	stopServer := func() { succeed(b, project, "starter", "server", "stop") }
	compare(b, project, "command run true, 1 host, from cold", shortWork**rounds,
		&contender{name: "ssh", command: []string{"ssh", "h1", "true"}, prepare: stopServer},
		&contender{name: "rivet, new project", command: rivet, limit: 5, prepare: func() { remove(b, project, ".rivet") }},
		&contender{name: "rivet, server stopped", command: rivet, limit: 5, prepare: stopServer},
	)
}

func BenchmarkTerraform(b *testing.B) {
	project, _ := labProject(b, 1)
	rivet := []string{"starter", "terraform", "apply", "--dir", "infra"}
	startServer(b, project)
	succeed(b, project, rivet...) // This initialises the directory.
	forget := func() { remove(b, project, "infra/terraform.tfstate") }
	compare(b, project, "terraform apply, 50 resources", shortWork**rounds,
		&contender{name: "terraform", command: []string{"terraform", "-chdir=infra", "apply", "-auto-approve"}, prepare: forget},
		&contender{name: "rivet", command: rivet, limit: 1.5, prepare: forget},
	)
}

func BenchmarkPuppet(b *testing.B) {
	// Bolt 4.0 took this much of the baseline's time for apply_prep, on a machine that had it.
	const boltPrep = 1.27
	project, hosts := labProject(b, *puppetHosts)
	plainFacts, err := os.ReadFile(filepath.Join(labtest.Root(), "internal/puppet/testdata/plain_facts.rb"))
	require.NoError(b, err)
	project.Write("plain_facts.rb", string(plainFacts))
	project.Write("plans/prep.pp", "plan bench::prep(TargetSpec $targets) { apply_prep($targets) }\n")
	block := "apply($targets) {\n" + project.Read("site.pp") + "}\n"
	project.Write("plans/blocks.pp", "plan bench::blocks(TargetSpec $targets) {\napply_prep($targets)\n"+strings.Repeat(block, 3)+"}\n")

	startAfresh := func() {
		succeed(b, project, "starter", "server", "stop")
		remove(b, project, ".rivet")
		for _, host := range hosts {
			labtest.Run(b, host, "rm -rf /root/.rivet-state /root/bench")
		}
	}
	prep, apply := []string{"starter", "apply-prep", "-t", "all"}, []string{"starter", "apply", "site.pp", "-t", "all"}
	compare(b, project, fmt.Sprintf("Puppet, %d hosts", len(hosts)), *rounds,
		&contender{name: "ssh and Puppet (P)", command: []string{
			"xargs", "-a", "hosts.txt", "-P", "0", "-I", "HOST", "sh", "-c", "ssh HOST ruby - " + debianModules + " <plain_facts.rb",
		}},
		&contender{name: "rivet apply-prep, first", command: prep, limit: boltPrep, prepare: startAfresh},
		&contender{name: "rivet apply-prep, repeat", command: prep, limit: 0.5},
		&contender{name: "rivet apply, first", command: apply, limit: 0.9},
		&contender{name: "rivet apply, repeat", command: apply, limit: 0.34},
		&contender{name: "rivet plan, three blocks", command: []string{"starter", "plan", "run", "bench::blocks", "-t", "all"}, limit: 0.6},
		&contender{name: "bolt apply_prep", command: []string{"bolt", "plan", "run", "bench::prep", "-t", "all"}},
		&contender{name: "bolt apply", command: []string{"bolt", "apply", "site.pp", "-t", "all"}},
		&contender{name: "ansible setup", command: ansible("ansible", "all", "-m", "setup"), once: true},
		&contender{name: "ansible playbook", command: ansible("ansible-playbook", "site.yaml"), once: true},
	)
}

func BenchmarkCalls(b *testing.B) {
	const calls = 50
	project, hosts := labProject(b, *puppetHosts)
	project.Write("rounds.sh", fmt.Sprintf(`set -e
		everywhere() { xargs -a hosts.txt -P 0 -I HOST ssh -o ControlMaster=auto -o ControlPersist=60 -o ControlPath=%s/run/%%h HOST "$@" >/dev/null 2>&1; }
		for round in $(seq %d); do everywhere true; done
		everywhere -O exit`, labtest.Dir(), calls))
	project.Write("plans/loop.pp", loopPlan)
	startServer(b, project)
	words := []string{"plan", "run", "bench::loop", "-t", "all", fmt.Sprint("calls=", calls)}
	compare(b, project, fmt.Sprintf("a plan of %d commands, %d hosts", calls, len(hosts)), *rounds,
		&contender{name: "ssh over ControlMaster", command: []string{"sh", "rounds.sh"}},
		&contender{name: "rivet", command: append([]string{"starter"}, words...), limit: 1.75},
		&contender{name: "bolt", command: append([]string{"bolt"}, words...)},
	)
}

func BenchmarkManyHosts(b *testing.B) {
	project, hosts := labProject(b, *manyHosts)
	startServer(b, project)
	compare(b, project, fmt.Sprintf("command run true, %d hosts", len(hosts)), *rounds,
		&contender{name: "pdsh -f 50", command: []string{"pdsh", "-S", "-R", "ssh", "-f", "50", "-t", "60", "-w", "^hosts.txt", "true"}},
		&contender{name: "rivet", command: []string{"starter", "command", "run", "true", "-t", "all"}, limit: 0.4},
		&contender{name: "bolt", command: []string{"bolt", "command", "run", "true", "-t", "all"}},
		&contender{name: "ansible", command: ansible("ansible", "all", "-T", "60", "-m", "raw", "-a", "true"), once: true},
	)
}
