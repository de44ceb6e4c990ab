package security

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/testing/labtest"
)

func TestLocalServerAdmitsOnlyItsOwner(t *testing.T) {
	t.Parallel()
	const nobody = 65534
	project := harness.NewProject(t, nil)
	for _, dir := range []string{project.Dir, filepath.Dir(project.Dir)} {
		require.NoError(t, os.Chmod(dir, 0o755))
	}
	stranger := func(program string, arguments ...string) harness.Outcome {
		command := project.Command(program, arguments...)
		command.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		command.Env = append(command.Env, "HOME=/nonexistent")
		return harness.Launch(t, command).Wait()
	}
	var ui struct{ URL string }
	project.Starter("ui", "--format", "json").Decode(&ui)
	link, err := url.Parse(ui.URL)
	require.NoError(t, err)
	var settings map[string]string
	project.Starter("server", "env", "--format", "json").Decode(&settings)

	require.Zero(t, stranger("cat", "bolt-project.yaml").Exit)
	assert.Contains(t, stranger("ls", ".rivet").Stderr, "Permission denied")
	assert.Contains(t, stranger("env", "RIVET_STATE_DIR=.rivet", "starter", "run", "list").Stderr, "belongs to another user")

	// HTTP/2 gets an answer from Temporal only with the owner's certificate.
	grpc := []string{"-sS", "--noproxy", "*", "--http2", "--insecure", "-o", os.DevNull, "https://" + settings["TEMPORAL_ADDRESS"]}
	assert.NotZero(t, stranger("curl", grpc...).Exit)
	owner := project.Start("curl", append(grpc, "--cert", settings["TEMPORAL_TLS_CLIENT_CERT_PATH"])...).Wait()
	assert.Zero(t, owner.Exit, owner.Stderr)

	status := []string{"-s", "--noproxy", "*", "-o", os.DevNull, "-w", "%{http_code}"}
	assert.Equal(t, "401", stranger("curl", append(status, "http://"+link.Host+"/api/v1/namespaces")...).Stdout)
	for header, want := range map[string]string{"Accept: */*": "303", "Host: elsewhere.test": "403", "Origin: http://elsewhere.test": "403"} {
		assert.Equal(t, want, project.Start("curl", append(status, "-H", header, ui.URL)...).Wait().Stdout, header)
	}
}

func TestAnotherUserOfTheTarget(t *testing.T) {
	t.Parallel()
	labtest.Run(t, "h2", "useradd -M other && useradd -M -p '*' homeless && useradd -m -p '*' housed && chmod 755 /home/housed")
	fallback := "/var/tmp/rivet-state-" + labtest.Run(t, "h2", "id -u homeless")
	other := func(script string) (string, error) {
		output, err := labtest.Host("h2").Command("sudo", "-u", "other", "sh", "-c", script).CombinedOutput()
		return string(output), err
	}
	project := harness.NewProject(t, nil)
	change := func(user string) harness.Run {
		return project.Run("command", "run", "echo once >>/tmp/ran-"+user, "-t", "h2", "-u", user)
	}

	labtest.Run(t, "h2", "install -d -o homeless /tmp/decoy")
	for _, plant := range []string{
		"umask 0; mkdir -p " + fallback + "/journal " + fallback + "/cache",
		"ln -s /tmp/decoy " + fallback,
	} {
		output, err := other(plant)
		require.NoError(t, err, output)
		problem := change("homeless").Expect("failed").Item("h2").Problem()
		assert.Contains(t, problem.Error(), fallback, plant)
		assert.Empty(t, labtest.Run(t, "h2", "find /tmp/decoy "+fallback+" -type f; rm -r "+fallback), plant)
	}

	for user, state := range map[string]string{"homeless": fallback, "housed": "/home/housed/.rivet-state"} {
		change(user).Expect("completed")
		assert.Equal(t, "once", labtest.Run(t, "h2", "cat /tmp/ran-"+user))
		claim, _, _ := strings.Cut(labtest.Run(t, "h2", "grep -rl ^claim "+state+"/journal"), "\n")
		for _, attempt := range []string{
			"ls " + state, "cat " + claim, "echo claim >>" + claim, "touch " + state + "/journal/new", "mkdir -p " + state + "/cache/new",
			"mv " + state + " " + state + ".old",
		} {
			output, err := other(attempt)
			assert.Error(t, err, attempt)
			assert.Regexp(t, "Permission denied|not permitted", output, attempt)
		}
	}
}
