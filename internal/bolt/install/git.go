package install

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/rivet/rivet/internal/bolt/modules"
	"github.com/rivet/rivet/internal/fault"
)

const (
	kindGit        fault.Kind = "rivet/git-error"
	kindUnknownRef fault.Kind = "bolt/invalid-ref-error"
)

var (
	// gitURL admits nothing that git or ssh could take for an option, or for the name of a program.
	gitURL = regexp.MustCompile(`^(?:(?:https?|ssh|git)://[\w\[]|file:///|/|\w[\w.-]*@\w[\w.-]*:[^-:]|\w[\w.-]*:[\w~])[^[:cntrl:]]*$`)
	// gitRef also admits nothing that has a meaning in a refspec or a revision.
	gitRef     = regexp.MustCompile(`^[\pL\d_][^[:cntrl:] ~^:?*\[\\{]*$`)
	fullCommit = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
	userInURL  = regexp.MustCompile(`(https?://)[^/\s]*@`)
)

func checkGit(address, ref string) error {
	switch {
	case !gitURL.MatchString(address):
		return fmt.Errorf("%q is not a git URL, such as https://HOST/PATH, ssh://HOST/PATH, git@HOST:PATH or an absolute path", shownURL(address))
	case !gitRef.MatchString(ref):
		return fmt.Errorf("the ref %q is not a branch, a tag or a commit", ref)
	}
	return nil
}

// shownURL drops the user and password from each URL in the text. Either may be a token.
func shownURL(text string) string { return userInURL.ReplaceAllString(text, "$1") }

// repository is the cached copy of a git remote.
type repository struct {
	url, dir string
	proxy    *url.URL
}

func (i *Installer) repository(address string) repository {
	return repository{url: address, proxy: i.gitProxy, dir: filepath.Join(i.CacheDir, "git", fmt.Sprintf("%.12x", sha256.Sum256([]byte(address))))}
}

// ownRepository are the variables with which a git hook's own repository would take the cache's place.
var ownRepository = []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_NAMESPACE",
	"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH"}

func (r repository) run(ctx context.Context, out io.Writer, arguments ...string) error {
	command := exec.CommandContext(ctx, "git", append([]string{"--git-dir", r.dir, "-c", "gc.autoDetach=false"}, arguments...)...)
	command.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(ownRepository, name)
	})
	if r.proxy != nil { // Here, its password is on no command line.
		command.Env = append(command.Env, "http_proxy="+r.proxy.String(), "https_proxy="+r.proxy.String())
	}
	var complaint bytes.Buffer
	command.Stdout, command.Stderr = out, &complaint
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) } // It then removes its locks.
	command.WaitDelay = 2 * time.Second
	switch err := command.Run(); {
	case err == nil || errors.Is(err, exec.ErrWaitDelay): // An ssh that shares its connection keeps stderr open.
		return nil
	case errors.Is(err, exec.ErrNotFound):
		return fault.New(kindGit, "The module at %s needs git, which is not on the PATH. Install it.", shownURL(r.url))
	default:
		said := cmp.Or(strings.TrimSpace(complaint.String()), err.Error())
		return fault.CauseOr(ctx, fault.New(kindGit, "%s", shownURL(fmt.Sprintf("Could not get the git repository %s:\n%s", r.url, said))))
	}
}

// lookUp returns the commit that a ref names in the cache, or nothing.
func (r repository) lookUp(ctx context.Context, ref string) string {
	var commit strings.Builder
	_ = r.run(ctx, &commit, "rev-parse", "--verify", "--quiet", ref+"^{commit}")
	return strings.TrimSpace(commit.String())
}

// commit fetches what a ref names. A commit that is in the cache needs no network.
func (r repository) commit(ctx context.Context, ref string) (string, error) {
	if err := os.MkdirAll(filepath.Join(r.dir, "info"), 0o700); err != nil {
		return "", err
	}
	lock := flock.New(r.dir + ".lock")
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return "", err
	}
	defer lock.Close()
	if fullCommit.MatchString(ref) && r.lookUp(ctx, ref) == ref {
		return ref, nil
	}
	if err := r.prepare(ctx); err != nil {
		return "", err
	}
	fetch := []string{"fetch", "--quiet", "--force", "--prune", "--no-tags", "--no-recurse-submodules", "--", r.url}
	if err := r.run(ctx, nil, append(fetch, "refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*")...); err != nil {
		return "", err
	}
	if commit := r.lookUp(ctx, strings.TrimPrefix(ref, "origin/")); commit != "" {
		return commit, nil
	}
	// HEAD, a pull request and a commit on no branch must be asked for by name.
	kept := fmt.Sprintf("refs/asked/%.12x", sha256.Sum256([]byte(ref)))
	if r.run(ctx, nil, append(fetch, ref+":"+kept)...) == nil {
		if commit := r.lookUp(ctx, kept); commit != "" {
			return commit, nil
		}
	}
	return "", fault.CauseOr(ctx, fault.New(kindUnknownRef, "The git repository %s has no branch, tag or commit %q. Correct the ref.", shownURL(r.url), ref))
}

// prepare makes the cache a repository whose HEAD names nothing, and whose archives hold what a checkout would.
func (r repository) prepare(ctx context.Context) error {
	attributes := filepath.Join(r.dir, "info/attributes")
	if exists(attributes) {
		return nil
	}
	if err := r.run(ctx, nil, "init", "--quiet", "--bare", "--template="); err != nil {
		return err
	}
	if err := r.run(ctx, nil, "symbolic-ref", "HEAD", "refs/unborn"); err != nil {
		return err
	}
	return renameio.WriteFile(attributes, []byte("* -export-ignore -export-subst\n"), 0o600)
}

// metadata is empty if the commit has none.
func (r repository) metadata(ctx context.Context, commit string) (modules.Metadata, error) {
	var text bytes.Buffer
	if err := r.run(ctx, &text, "ls-tree", commit, modules.MetadataFile); err != nil || text.Len() == 0 {
		return modules.Metadata{}, err
	}
	text.Reset()
	if err := r.run(ctx, &text, "cat-file", "blob", commit+":"+modules.MetadataFile); err != nil {
		return modules.Metadata{}, err
	}
	return modules.ParseMetadata("The "+modules.MetadataFile+" of "+shownURL(r.url), text.Bytes())
}

// export gives take a commit's files as a tar.
func (r repository) export(ctx context.Context, commit string, take func(io.Reader) error) error {
	reader, writer := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		// The user's own choice of line ends must not reach the scripts that targets run.
		err := r.run(ctx, writer, "-c", "core.autocrlf=false", "archive", "--format=tar", commit)
		writer.CloseWithError(err)
		ended <- err
	}()
	err := take(reader)
	reader.Close()
	return cmp.Or(err, <-ended)
}
