package transport

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/testing/labtest"
)

func TestMain(m *testing.M) { labtest.Main(m, labtest.Options{}) }

func container(transport target.Transport, name string) *target.Target {
	return &target.Target{Name: name, Transport: transport, Options: target.Options{Host: name}}
}

func TestContainersKeepTheContract(t *testing.T) {
	podman := labtest.NewPodman(t)
	for _, setting := range podman.Env {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	podman.Start("box")
	pool := NewPool(Config{})
	subject{host: container(target.Podman, "box"), unreachable: container(target.Podman, "absent")}.keepsTheContract(t, pool)

	podman.Start("humble", "--user", "nobody:nogroup")
	subject{host: container(target.Podman, "humble")}.logsInAsItSays(t, pool)
	podman.Do("stop", "--time", "0", "humble")
	assert.ErrorContains(t, reach(pool, container(target.Podman, "humble")), "must be running")

	wrapped := container(target.Podman, "box")
	wrapped.Options.ShellCommand = `env "WORD=a b" bash -c`
	result, err := execute(pool, wrapped, `[[ $BASH ]] && echo "$WORD"`, "")
	require.NoError(t, err)
	assert.Equal(t, "a b\n", result.stdout)
}

func TestDockerIsGivenItsService(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	pool, host := NewPool(Config{}), container(target.Docker, "box")
	requireFault(t, reach(pool, host), fault.CodeExec, false)

	require.NoError(t, os.WriteFile(filepath.Join(dir, "docker"), []byte("#!/bin/sh\necho \"no engine at $DOCKER_HOST\" >&2; exit 1"), 0o700))
	host.Options.ServiceURL = "unix:///absent"
	assert.ErrorContains(t, reach(pool, host), "no engine at unix:///absent")
}
