package puppet

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/modules"
	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/executable"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/remote/shellquote"
	"github.com/rivet/rivet/internal/testing/labtest"
)

const (
	debianModules = "/usr/share/puppet/modules"
	sharedCache   = "/root/cache"
)

// h1 has Puppet 7, h2 has no Ruby, and h3 has Puppet 8.
func TestMain(m *testing.M) {
	labtest.Main(m, labtest.Options{Hosts: 2, Bare: 1, Added: []labtest.System{labtest.Debian13}})
}

// runner runs jobs over plain ssh, in place of the journal.
type runner struct {
	login, cache string
	// prefix is shell text put before the job's command.
	prefix string
}

func onH1() runner { return runner{login: "root@h1", cache: sharedCache} }

func (r runner) ssh(t testing.TB, script string, stdin []byte) job.Outcome {
	t.Helper()
	labtest.Need()
	cmd := exec.CommandContext(t.Context(), "ssh", "-o", "KexAlgorithms=curve25519-sha256", r.login, script)
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		_, exited := errors.AsType[*exec.ExitError](err)
		require.True(t, exited, "ssh: %v", err)
	}
	return job.Outcome{Stdout: stdout.Bytes(), Stderr: stderr.Bytes(), ExitCode: cmd.ProcessState.ExitCode()}
}

func (r runner) run(t testing.TB, work job.Job) job.Outcome {
	t.Helper()
	for _, file := range work.Cached {
		name := shellquote.Word(path.Join(r.cache, file.Path))
		content := file.Content
		if file.Open != nil {
			content = readAll(t, file.Open)
		}
		sent := r.ssh(t, "mkdir -p "+r.cache+" && cat >"+name+".$$ && mv "+name+".$$ "+name, content)
		require.Zero(t, sent.ExitCode, string(sent.Stderr))
	}
	script := "export " + job.CacheVariable + "=" + r.cache + "; " + r.prefix + " " + shellquote.Join(work.Argv...)
	if dir := shellquote.Word(work.WorkDir); work.WorkDir != "" {
		// rmdir leaves in view anything that the program failed to remove.
		script = "mkdir -m 700 " + dir + "; " + script + "; status=$?; rmdir " + dir + "; exit $status"
	}
	return r.ssh(t, script, work.Stdin)
}

func readAll(t testing.TB, open func() (io.ReadCloser, error)) []byte {
	t.Helper()
	reader, err := open()
	require.NoError(t, err)
	defer reader.Close()
	content, err := io.ReadAll(reader)
	require.NoError(t, err)
	return content
}

func host(name string) Node {
	self := &target.Target{Name: name, Transport: target.SSH}
	return Node{Target: self, Host: self}
}

// project is a directory laid out as a Bolt project named "site".
type project struct {
	dir  string
	mods *modules.Set
}

// newProject writes files, making those that start with #! executable.
func newProject(t testing.TB, files map[string]string, moreModules ...string) project {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		mode := os.FileMode(0o644)
		if strings.HasPrefix(content, "#!") {
			mode = 0o755
		}
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(t, executable.Write(func() error { return os.WriteFile(filepath.Join(dir, name), []byte(content), mode) }))
	}
	return openProject(t, dir, moreModules...)
}

func openProject(t testing.TB, dir string, moreModules ...string) project {
	t.Helper()
	modulepath := append([]string{filepath.Join(dir, "modules")}, moreModules...)
	mods, err := modules.Find(modules.Search{ProjectName: "site", ProjectDir: dir, Modulepath: modulepath})
	require.NoError(t, err)
	return project{dir, mods}
}

func (p project) bundle(t testing.TB, pack func([]modules.Module, Keep) (Bundle, error)) Bundle {
	t.Helper()
	synced, err := p.mods.Synced(nil)
	require.NoError(t, err)
	bundle, err := pack(synced, InMemory)
	require.NoError(t, err)
	return bundle
}

func (p project) factsJob(t testing.TB, n Node) job.Job {
	t.Helper()
	work, err := FactsJob(n, p.bundle(t, FactsBundle))
	require.NoError(t, err)
	return work
}

func (p project) gather(t testing.TB, r runner, n Node) Facts {
	t.Helper()
	facts, failure := ParseFacts(r.run(t, p.factsJob(t, n)))
	require.Nil(t, failure)
	return facts
}

func (p project) config() CompilerConfig {
	return CompilerConfig{
		Modules: p.mods, ProjectName: "site", ProjectDir: p.dir, HieraConfig: filepath.Join(p.dir, "hiera.yaml"),
		CacheDir: filepath.Join(labtest.Dir(), "compiler-cache"),
	}
}

func sitePP(code string) Manifest { return Manifest{Name: "site.pp", Code: code} }

func start(t testing.TB, config CompilerConfig) *Compiler {
	t.Helper()
	compiler, err := StartCompiler(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(compiler.Close)
	return compiler
}

func (p project) applyJob(t testing.TB, n Node, code string, facts json.RawMessage, options ApplyOptions) job.Job {
	t.Helper()
	catalog, err := start(t, p.config()).Compile(t.Context(), sitePP(code), n.Target, facts)
	require.NoError(t, err)
	work, err := ApplyJob(n, p.bundle(t, ApplyBundle), catalog.JSON, options)
	require.NoError(t, err)
	return work
}

// apply runs a manifest that needs no facts on h1.
func (p project) apply(t testing.TB, code string, options ApplyOptions) (data.Map, *fault.Error) {
	t.Helper()
	return ParseApply(onH1().run(t, p.applyJob(t, host("h1"), code, []byte("{}"), options)))
}

func decode(t testing.TB, text []byte) data.Map {
	t.Helper()
	var value data.Map
	require.NoError(t, data.Decode(text, &value))
	return value
}

func encode(t testing.TB, value any) string {
	t.Helper()
	text, err := data.Encode(value)
	require.NoError(t, err)
	return string(text)
}
