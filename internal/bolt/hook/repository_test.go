package hook

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/testing/labtest"
)

// repository is a vendor's apt repository, served from the controller.
type repository struct {
	url, dir string
	// suite is the vendor's name for the hosts' release of Debian.
	suite string

	mutex    sync.Mutex
	requests []string
}

// serveRepository serves an empty repository. A guard that returns true has answered the request.
func serveRepository(t *testing.T, suite string, guard func(http.ResponseWriter, *http.Request) bool) *repository {
	t.Helper()
	repo := &repository{dir: t.TempDir(), suite: suite}
	listener, err := net.Listen("tcp", labtest.ControllerAddress+":0")
	require.NoError(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		repo.mutex.Lock()
		repo.requests = append(repo.requests, r.URL.Path)
		repo.mutex.Unlock()
		if guard == nil || !guard(w, r) {
			http.FileServer(http.Dir(repo.dir)).ServeHTTP(w, r)
		}
	})}}
	server.Start()
	t.Cleanup(server.Close)
	repo.url = server.URL
	return repo
}

func (r *repository) requested() []string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Clone(r.requests)
}

func (r *repository) shell(t *testing.T, script string, args ...string) {
	t.Helper()
	command := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	command.Dir = r.dir
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func (r *repository) addPackage(t *testing.T, file, name, version string, contents files) {
	t.Helper()
	tree := t.TempDir()
	contents["DEBIAN/control"] = fmt.Sprintf("Package: %s\nVersion: %s\nArchitecture: all\nMaintainer: test\nDescription: test\n", name, version)
	writeFiles(t, tree, contents)
	require.NoError(t, os.MkdirAll(filepath.Join(r.dir, "pool"), 0o755))
	r.shell(t, `dpkg-deb --build "$1" "$2"`, tree, file)
}

// publish adds a collection's release package, which points at base, and versions of its agent.
// The agent has a service that starts on installation.
func (r *repository) publish(t *testing.T, collection, base, agent string, versions ...string) {
	t.Helper()
	release := collection + "-release"
	r.addPackage(t, release+"-"+r.suite+".deb", release, "1", files{
		"etc/apt/sources.list.d/" + release + ".list": fmt.Sprintf("deb [trusted=yes] %s %s %s\n", base, r.suite, collection),
	})
	for _, version := range versions {
		upstream, _, _ := strings.Cut(version, "-")
		r.addPackage(t, "pool/"+agent+"_"+upstream+".deb", agent, version, files{
			"opt/puppetlabs/puppet/VERSION": upstream,
			"etc/init.d/puppet":             "#!/bin/sh\ncase $1 in stop) rm /run/agent ;; status) test -e /run/agent ;; esac\n",
			"DEBIAN/postinst":               "#!/bin/sh\nenv >/run/agent\n",
		})
	}
	r.shell(t, `index=$2/binary-$(dpkg --print-architecture)/Packages
		mkdir -p "dists/$1/${index%/*}"
		dpkg-scanpackages --multiversion pool >"dists/$1/$index"
		cd "dists/$1"
		printf 'Suite: %s\nComponents: %s\nDate: Sat, 01 Jan 2022 00:00:00 UTC\nSHA256:\n %s %s %s\n' \
			"$1" "$2" "$(sha256sum <"$index" | cut -c-64)" "$(wc -c <"$index")" "$index" >Release`, r.suite, collection)
}

func osRelease(t *testing.T, expression string) string {
	t.Helper()
	return labtest.Run(t, agentHost, `. /etc/os-release; echo "`+expression+`"`)
}
