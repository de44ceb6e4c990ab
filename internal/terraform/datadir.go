package terraform

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

// A run's data directory holds init's record of one backend, and links to the providers and
// modules of the configuration's own. It outlives the run, so that the next one needs no init.

const (
	ownDataParent = "rivet"
	// keepUnused bounds the directories that short-lived credentials leave. A run that is older
	// makes its own again.
	keepUnused = 30 * 24 * time.Hour
)

func (p Pinned) shared(name string) string { return filepath.Join(absolute(p.Dir, p.SharedData), name) }

func (p Pinned) own(name string) string {
	if p.OwnData == "" {
		return p.shared(name)
	}
	return filepath.Join(absolute(p.Dir, p.OwnData), name)
}

// chooseDataDir names the directory after all that init could make a record from, except the
// backend block: Terraform itself notices a change in that. The path is relative where it can be,
// since a provisioner that runs Terraform elsewhere inherits it.
func (p Pinned) chooseDataDir(spare string) string {
	name := digest(fmt.Sprintf("%d %q %q %q %q %q %q %q %q", os.Geteuid(), realPath(p.Dir), p.Binary, p.Record, p.BackendConfig, p.BackendFiles,
		p.Env, os.Getenv(generalArguments), os.Getenv(generalArguments+"_init")))
	switch writable := couldMake(p.shared(ownDataParent)); {
	case !writable && spare != "":
		return filepath.Join(spare, name)
	case !writable && (len(p.Record) > 0 || len(p.BackendConfig) == 0):
		return ""
	}
	return filepath.Join(p.SharedData, ownDataParent, name)
}

func couldMake(dir string) bool {
	err := unix.Access(dir, unix.W_OK)
	if errors.Is(err, fs.ErrNotExist) {
		return couldMake(filepath.Dir(dir))
	}
	return err == nil
}

// backendFile is the run's copy of the file that BackendConfig names at an index, as Terraform takes it.
func (p Pinned) backendFile(index int) string {
	return filepath.Join(p.OwnData, fmt.Sprintf("%d-%s", index+1, filepath.Base(p.BackendConfig[index])))
}

// NeedsInit reports whether the run plainly lacks something that init supplies. Finer cases, such
// as one more module, show as the cause NeedsInit when a step fails.
func (p Pinned) NeedsInit() bool {
	module := p.readModule()
	// A record that an earlier run left is good only if it can be told to be for the same settings.
	recorded := len(p.Record) > 0 || len(p.BackendConfig) > 0 && recordedBackend(contentOf(p.own(recordName))).Kind == p.Declared.Kind
	return module.usesModules && isEmpty(p.shared("modules")) ||
		module.usesProviders && isEmpty(p.shared("providers")) ||
		p.Declared.Kind != "" && !recorded
}

func isEmpty(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return len(entries) == 0
}

// layOut makes whatever the run's data directory lacks. It may have been deleted since the last step.
func (p Pinned) layOut(step Step) error {
	if p.OwnData == "" {
		return nil
	}
	dir := p.own("")
	if err := os.MkdirAll(filepath.Dir(dir), 0o777); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err == nil {
		removeUnused(filepath.Dir(dir))
	}
	if err := os.Chtimes(dir, time.Time{}, time.Now()); err != nil {
		return err
	}
	if step == Init {
		// Terraform cannot install through a link that leads nowhere. If these cannot be made, it says so.
		_, _ = os.MkdirAll(p.shared("providers"), 0o777), os.MkdirAll(p.shared("modules"), 0o777)
	}
	for _, name := range []string{"providers", "modules", "plugins", "plugin_path"} {
		if err := link(p.shared(name), p.own(name)); err != nil {
			return err
		}
	}
	for i, setting := range p.BackendConfig {
		if content, isFile := p.BackendFiles[setting]; isFile && step == Init {
			if err := writeIfAbsent(absolute(p.Dir, p.backendFile(i)), content); err != nil {
				return err
			}
		}
	}
	if len(p.Record) == 0 {
		return nil
	}
	return writeIfAbsent(p.own(recordName), p.Record)
}

// link makes a link to something that exists, unless it is there.
func link(to, name string) error {
	if _, err := os.Stat(to); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := os.Symlink(to, name); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// writeIfAbsent makes a private file that appears whole, and never replaces one.
func writeIfAbsent(path string, content []byte) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	draft, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return err
	}
	defer draft.Cleanup() //nolint:errcheck // The draft is private, and the file stands without it.
	if _, err := draft.Write(content); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func removeUnused(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && entry.IsDir() && time.Since(info.ModTime()) > keepUnused {
			_ = os.RemoveAll(filepath.Join(parent, entry.Name())) // The next run tries again.
		}
	}
}

// LockInit keeps runs on different states from installing providers and modules over each other.
// It does nothing where the directory cannot be locked: a clash only makes one init try again.
func (p Pinned) LockInit(ctx context.Context) (unlock func()) {
	const poll = 50 * time.Millisecond
	lock := flock.New(p.Dir, flock.SetFlag(os.O_RDONLY))
	_, _ = lock.TryLockContext(ctx, poll)
	return func() { _ = lock.Close() }
}

// ShareInit leaves a directory that had no backend set up as the user's own init would, if the
// configuration alone named the backend. People and the inventory plugin can then use it.
func (p Pinned) ShareInit() {
	record := contentOf(p.own(recordName))
	if len(p.BackendConfig) > 0 || len(p.Record) > 0 || recordedBackend(record).Kind == "" {
		return
	}
	// The run has no need of either.
	_ = writeIfAbsent(p.shared(recordName), record)
	if selected := contentOf(p.own("environment")); p.Workspace == "" && strings.TrimSpace(string(selected)) != "" {
		_ = writeIfAbsent(p.shared("environment"), selected)
	}
}
