package hostkeys

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// record files a first-seen key. It looks again under the lock, because another connection or
// process may have filed this key, or a different one, in the meantime.
func (s *Store) record(policy Policy, shown ssh.PublicKey) error {
	if len(policy.UserFiles) == 0 || policy.UserFiles[0] == os.DevNull {
		return nil
	}
	if strings.ContainsAny(policy.Host, "*?!,#|@ \t\r\n") {
		return refusal(policy, "known_hosts would read that name as a pattern, so its key cannot be recorded.")
	}
	unwritable := func(err error) error {
		return refusal(policy, "its key is new and cannot be recorded: %v. Name a writable UserKnownHostsFile in the SSH configuration.", err)
	}

	s.recording.Lock()
	defer s.recording.Unlock()
	file, err := openLocked(policy.UserFiles[0])
	if err != nil {
		return unwritable(err)
	}
	defer file.Close()

	trust, err := s.Load(policy)
	if err != nil {
		return err
	}
	if isNew, err := trust.check(shown); !isNew {
		return err
	}
	name := policy.name()
	if policy.HashNames {
		name = knownhosts.HashHostname(name)
	}
	if err := appendLine(file, name+" "+string(ssh.MarshalAuthorizedKey(plainKey(shown)))); err != nil {
		return unwritable(err)
	}
	return nil
}

func openLocked(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	// Some network file systems have no locks. A single appending write is still whole there.
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_EX)
	return file, nil
}

// appendLine first ends a last line that an editor left open.
func appendLine(file *os.File, line string) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	last := make([]byte, 1)
	if _, err := file.ReadAt(last, info.Size()-1); err == nil && last[0] != '\n' {
		line = "\n" + line
	}
	_, err = file.WriteString(line)
	return err
}
