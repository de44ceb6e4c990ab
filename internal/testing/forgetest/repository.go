package forgetest

import (
	"io"
	"io/fs"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Repository is a git repository, served over HTTP. Its first branch is main.
type Repository struct {
	URL string
	// Dir is its working tree.
	Dir string

	t testing.TB
}

// NewRepository serves an empty repository until the test ends.
func NewRepository(t testing.TB) *Repository {
	t.Helper()
	git, err := exec.LookPath("git")
	require.NoError(t, err)
	root := t.TempDir()
	server := httptest.NewServer(&cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}, Stderr: io.Discard,
	})
	t.Cleanup(server.Close)
	r := &Repository{URL: server.URL + "/module.git", Dir: filepath.Join(root, "module.git"), t: t}
	require.NoError(t, os.Mkdir(r.Dir, 0o700))
	r.Git("init", "--initial-branch=main", "--template=")
	return r
}

// Commit writes a module's files, tags them vVERSION, and returns the commit.
func (r *Repository) Commit(module Module) string {
	r.t.Helper()
	for name, content := range module.files() {
		path := filepath.Join(r.Dir, name)
		require.NoError(r.t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(r.t, os.WriteFile(path, []byte(content), fs.FileMode(modeOf(content))))
	}
	r.Git("add", "--all")
	r.Git("commit", "--message", module.Version)
	r.Git("tag", "--message", module.Version, "v"+module.Version)
	return r.Git("rev-parse", "HEAD")
}

// Git runs a command in the working tree, with none of the developer's settings.
func (r *Repository) Git(arguments ...string) string {
	r.t.Helper()
	command := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, arguments...)...)
	command.Dir, command.Env = r.Dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	output, err := command.CombinedOutput()
	require.NoError(r.t, err, "%s", output)
	return strings.TrimSpace(string(output))
}
