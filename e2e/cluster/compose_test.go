package cluster

import (
	"crypto/rand"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/testing/labtest"
)

const pinnedImage = `:(\d+\.\d+|\w+-\d{8})`

type composeService struct {
	Image, Hostname, Restart string
	Init                     bool
	Healthcheck              struct{ Test []string }
	Ports                    []struct {
		HostIP string `json:"host_ip"`
	}
	Volumes []struct{ Type, Source, Target string }
}

func composeSecrets() []string {
	return []string{"TEMPORAL_DB_PASSWORD", "RIVET_DB_PASSWORD", "RIVET_STORE_KEY"}
}

// composeConfig reads the file with .env.example as it is shipped, and a value for each of secrets.
func composeConfig(t *testing.T, secrets []string) harness.Outcome {
	command := exec.Command("docker-compose", "--env-file", ".env.example", "config", "--format", "json")
	command.Dir, command.Env = labtest.Root(), []string{"HOME=" + t.TempDir()}
	for _, name := range secrets {
		command.Env = append(command.Env, name+"="+rand.Text())
	}
	return harness.Launch(t, command).Wait()
}

func TestComposeNeedsEverySecret(t *testing.T) {
	for i, missing := range composeSecrets() {
		outcome := composeConfig(t, slices.Delete(composeSecrets(), i, i+1))
		assert.NotZero(t, outcome.Exit)
		assert.Contains(t, outcome.Stderr, missing+" is missing a value")
	}
}

func TestComposeServices(t *testing.T) {
	var config struct{ Services map[string]composeService }
	succeed(t, composeConfig(t, composeSecrets())).Decode(&config)
	require.Subset(t, slices.Collect(maps.Keys(config.Services)), []string{"postgres", "temporal", "ui", "worker"})

	var kept []string
	for name, service := range config.Services {
		if name != "worker" {
			assert.Regexp(t, pinnedImage, service.Image, name)
		}
		if service.Restart == "unless-stopped" {
			assert.NotEmpty(t, service.Healthcheck.Test, name)
		}
		for _, port := range service.Ports {
			assert.Equal(t, "127.0.0.1", port.HostIP, name)
		}
		for _, volume := range service.Volumes {
			if volume.Type == "volume" {
				kept = append(kept, volume.Target)
			} else {
				_, err := os.Stat(volume.Source)
				assert.NoError(t, err, name)
			}
		}
	}
	assert.Subset(t, kept, []string{"/var/lib/postgresql/data", "/home/rivet"})
	assert.NotEmpty(t, config.Services["worker"].Hostname)
	assert.True(t, config.Services["worker"].Init)
}

func TestDockerfilePinsItsImages(t *testing.T) {
	read := func(name string) string {
		content, err := os.ReadFile(filepath.Join(labtest.Root(), name))
		require.NoError(t, err)
		return string(content)
	}
	bases := regexp.MustCompile(`(?m)^FROM \S+`).FindAllString(read("Dockerfile"), -1)
	require.NotEmpty(t, bases)
	for _, base := range bases {
		assert.Regexp(t, pinnedImage, base)
	}
	goVersion := regexp.MustCompile(`(?m)^go (\S+)`).FindStringSubmatch(read("go.mod"))[1]
	assert.Contains(t, bases[0], "golang:"+goVersion, "the image cannot build a module that needs a newer Go")
}
