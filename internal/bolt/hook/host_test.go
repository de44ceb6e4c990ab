package hook

import (
	"archive/tar"
	"bytes"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/task"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/remote/shellquote"
	"github.com/rivet/rivet/internal/testing/labtest"
)

// Each bare host serves one test, since tests change what is installed.
const (
	agentHost   = "h1"
	packageHost = "h2"
	puppetHost  = "h3"
	openvoxHost = "h4"
	coreHost    = "h5"
	failureHost = "h6"
	standInHost = "h7"
)

func TestMain(m *testing.M) { labtest.Main(m, labtest.Options{Hosts: 7, Bare: 6}) }

// attempt is a built-in hook's run on a lab host.
type attempt struct {
	host, config string
	// user is root if empty.
	user string
	// path comes before the host's own PATH.
	path string
}

type result struct {
	value    data.Map
	failure  *fault.Error
	progress string
}

func (a attempt) run(t *testing.T) result {
	t.Helper()
	_, process := jobFor(t, newFinder(t, nil, `{}`), hooked(t, a.config))
	upload(t, a.host, process.WorkDir, process.Files)

	argv := []string{"sh", "-s"}
	if a.user != "" {
		argv = append([]string{"runuser", "-u", a.user, "--"}, argv...)
	}
	script := "PATH=" + shellquote.Word(a.path) + "${PATH:+:$PATH}\nPATH=${PATH#:}\n"
	for name, value := range process.Env {
		script += "export " + name + "=" + shellquote.Word(value) + "\n"
	}
	var stdout, stderr bytes.Buffer
	command := labtest.Host(a.host).Command(argv...)
	command.Stdin = strings.NewReader(script + "exec " + shellquote.Join(process.Argv...))
	command.Stdout, command.Stderr = &stdout, &stderr
	require.NoError(t, command.Start())
	_ = command.Wait() // the exit code is part of the outcome

	value, failure := task.ParseOutcome(job.Outcome{Stdout: stdout.Bytes(), Stderr: stderr.Bytes(), ExitCode: command.ProcessState.ExitCode()})
	return result{value, failure, stderr.String()}
}

func (a attempt) succeeds(t *testing.T) any {
	t.Helper()
	ended := a.run(t)
	require.Nil(t, ended.failure, ended.progress)
	return ended.value["_output"]
}

func (a attempt) fails(t *testing.T) string {
	t.Helper()
	ended := a.run(t)
	require.NotNil(t, ended.failure, ended.value)
	require.Equal(t, fault.Task, ended.failure.Kind)
	return ended.failure.Msg
}

func upload(t *testing.T, host, dir string, contents []job.File) {
	t.Helper()
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, file := range contents {
		require.NoError(t, writer.WriteHeader(&tar.Header{Name: path.Join(".", dir, file.Path), Mode: 0o755, Size: int64(len(file.Content))}))
		_, err := writer.Write(file.Content)
		require.NoError(t, err)
	}
	require.NoError(t, writer.Close())
	command := labtest.Host(host).Command("tar", "-xmC", "/")
	command.Stdin = &archive
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
}
