package labtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// Image is what a Podman can run. It borrows this machine's /usr, so it has a shell and Puppet.
const Image = "localhost/lab"

// These settings need neither systemd nor overlay mounts, and give a container no network.
const (
	podmanStorage  = "[storage]\ndriver = 'vfs'\ngraphroot = '%[1]s/graph'\nrunroot = '%[1]s/run'\n"
	podmanSettings = `[containers]
netns = 'none'
default_ulimits = ['nofile=1024:1024', 'nproc=1024:1024']
volumes = ['/usr:/usr:ro', '/etc/alternatives:/etc/alternatives:ro', '/etc/facter:/etc/facter:ro']
[engine]
runtime = 'runc'
cgroup_manager = 'cgroupfs'
events_logger = 'none'
lock_type = 'file'
tmp_dir = '%[1]s/tmp'
[network]
network_config_dir = '%[1]s/networks'
`
	makeImage = `mkdir -p image/usr image/etc image/root image/var/tmp image/tmp && cd image && chmod 1777 tmp var/tmp &&
ln -s usr/bin usr/sbin usr/lib usr/lib64 . && cp -L /etc/passwd /etc/group /etc/os-release /etc/debian_version etc &&
tar -c . | podman import --quiet --change ENV=PATH=/usr/sbin:/usr/bin --change ENV=LANG=C.UTF-8 - ` + Image
)

// Podman is a container engine of a test's own.
type Podman struct {
	// Env points the podman program at it.
	Env []string
	t   testing.TB
	dir string
}

// NewPodman returns an engine that has Image. Its containers end with the test.
func NewPodman(t testing.TB) *Podman {
	Need()
	dir, err := os.MkdirTemp("/tmp", "podman") // Short enough for its sockets.
	require.NoError(t, err)
	p := &Podman{t: t, dir: dir}
	for variable, text := range map[string]string{"CONTAINERS_STORAGE_CONF": podmanStorage, "CONTAINERS_CONF": podmanSettings} {
		file := filepath.Join(dir, variable)
		require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, text, dir), 0o600))
		p.Env = append(p.Env, variable+"="+file)
	}
	t.Cleanup(func() {
		p.Do("rm", "--all", "--force", "--time", "0")
		_ = os.RemoveAll(dir) // A container's monitor may still be tidying up.
	})
	p.run("sh", "-c", makeImage)
	return p
}

// Start starts a container that idles. The flags are those of `podman run`.
func (p *Podman) Start(name string, flags ...string) {
	p.Do(slices.Concat([]string{"run", "--detach", "--name", name, "--hostname", name}, flags, []string{Image, "sleep", "infinity"})...)
}

// Do runs podman, and returns its output.
func (p *Podman) Do(args ...string) string { return p.run("podman", args...) }

func (p *Podman) run(program string, args ...string) string {
	p.t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = p.dir, append(os.Environ(), p.Env...)
	output, err := cmd.CombinedOutput()
	require.NoError(p.t, err, "%s", output)
	return string(output)
}
