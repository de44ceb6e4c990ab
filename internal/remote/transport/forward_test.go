package transport

import (
	"context"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/target"
)

func TestAgentIsForwardedOnlyWhenAskedAndOnlyToSign(t *testing.T) {
	w := newWorld(t)
	port, pool := w.sshd(), w.pool(Config{})
	w.agent(w.keygen("held"))
	run := func(command string) outcome {
		result, err := execute(pool, w.target(port), command, "")
		require.NoError(t, err)
		return result
	}
	assert.NotContains(t, run("ssh-add -l").stdout, "held")

	for _, setting := range []string{"yes", "$SSH_AUTH_SOCK", os.Getenv("SSH_AUTH_SOCK")} {
		w.write(".ssh/config", "ForwardAgent "+setting)
		assert.NotZero(t, run("ssh-add -D").code, setting)
		assert.Contains(t, run("ssh-add -l").stdout, "held", setting)
		assert.Equal(t, outcome{}, run("ssh-add -T "+w.path("held.pub")), setting)
	}
	w.write(".ssh/config", "ForwardAgent no")
	assert.NotContains(t, run("ssh-add -l").stdout, "held", "the connection that forwards is not reused")
}

func TestEnvironmentIsSentAsOpenSSHSendsIt(t *testing.T) {
	w := newWorld(t)
	port := w.sshd("AcceptEnv APP_*")
	for _, name := range []string{"APP_A1", "APP_B", "APP_C", "APP_UNASKED", "UNACCEPTED"} {
		t.Setenv(name, "from "+name)
	}
	w.write(".ssh/config", "SendEnv APP_A? APP_B", "SendEnv -APP_B* APP_C UNACCEPTED", `SetEnv APP_C="a=b c" APP_C=second`, "SetEnv APP_D=late")
	native := w.nativeTarget(port)
	native.Options.SSHCommand[2] = w.path(".ssh/config")
	for _, host := range []*target.Target{w.target(port), native} {
		result, err := execute(w.pool(Config{}), host, "env | grep -e ^APP_ -e ^UNACCEPTED | sort", "")
		require.NoError(t, err)
		assert.Equal(t, "APP_A1=from APP_A1\nAPP_C=a=b c\n", result.stdout)
	}
}

func TestIgnoredSettingsAreWarnedOf(t *testing.T) {
	w := newWorld(t)
	w.write(".ssh/config", "CanonicalizeHostname yes", "RemoteForward 8080 localhost:80", "ForwardX11 no", "GSSAPIAuthentication yes", "SendEnv LANG")
	var warnings []string
	pool := w.pool(Config{Warn: func(_ context.Context, text string) { warnings = append(warnings, text) }})
	require.NoError(t, reach(pool, w.target(w.sshd())))
	require.Len(t, warnings, 2)
	assert.Contains(t, warnings[0], "CanonicalizeHostname")
	assert.Contains(t, warnings[1], "RemoteForward")
}
