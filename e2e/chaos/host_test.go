//go:build linux

package chaos

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/rivet/rivet/internal/testing/labtest"
)

// host is a lab host whose journals are on a disk that can be filled. That disk and the witness
// directory belong to the controller, and are lent to the host at each boot.
type host struct {
	labtest.Host

	t        testing.TB
	journals disk
	witness  string
}

func homes() map[string]string { return map[string]string{"root": "/root", "deploy": "/home/deploy"} }

func newHost(t testing.TB, number int, witness string) *host {
	h := &host{Host: labtest.Host(fmt.Sprint("h", number)), t: t, journals: mountDisk(t, t.TempDir(), 64), witness: witness}
	labtest.Run(t, h.name(), "mkdir -p /witness /landing /root/.rivet-state /home/deploy/.rivet-state")
	for user := range homes() {
		uid, err := strconv.Atoi(labtest.Run(t, h.name(), "id -u "+user))
		require.NoError(t, err)
		require.NoError(t, os.Mkdir(filepath.Join(h.journals.dir, user), 0o700))
		require.NoError(t, os.Chown(filepath.Join(h.journals.dir, user), uid, -1))
	}
	require.NoError(t, os.Mkdir(h.landing(), 0o755))
	h.mountAll()
	// The next rig on this host could mount nothing over a directory that has been removed.
	t.Cleanup(func() {
		labtest.Run(t, h.name(), "umount -l /witness /landing /root/.rivet-state /home/deploy/.rivet-state")
	})
	return h
}

func (h *host) name() string { return string(h.Host) }

// landing is /landing on the host. It shares the journals' disk, so an upload there may find it full.
func (h *host) landing() string { return filepath.Join(h.journals.dir, "landing") }

func (h *host) mountAll() {
	namespace := fmt.Sprintf("/proc/%d/ns/mnt", numbersIn(h.t, filepath.Join(labtest.Dir(), "run", h.name()+".pid"))[0])
	require.NoError(h.t, lend(h.witness, namespace, "/witness"))
	require.NoError(h.t, lend(h.landing(), namespace, "/landing"))
	for user, home := range homes() {
		require.NoError(h.t, lend(filepath.Join(h.journals.dir, user), namespace, home+"/.rivet-state"))
	}
}

// lend binds one of our directories at a path in another mount namespace.
func lend(dir, namespace, path string) error {
	tree, err := unix.OpenTree(unix.AT_FDCWD, dir, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(tree) }()
	other, err := os.Open(namespace)
	if err != nil {
		return err
	}
	defer other.Close()

	done := make(chan error)
	go func() {
		runtime.LockOSThread() // Never unlocked, so the thread is not used again.
		err := unix.Unshare(unix.CLONE_FS)
		if err == nil {
			err = unix.Setns(int(other.Fd()), unix.CLONE_NEWNS)
		}
		if err == nil {
			err = unix.MoveMount(tree, "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH)
		}
		done <- err
	}()
	return <-done
}

// The main thread must never serve lend: it cannot end, and /proc/self would show the host's mounts.
func init() { runtime.LockOSThread() }

func (h *host) cutSSH() (heal func()) {
	require.NoError(h.t, h.StopSSH())
	return func() { require.NoError(h.t, h.StartSSH()) }
}

// blackhole silently drops every packet between the controller and the host.
func (h *host) blackhole() (heal func()) {
	addresses, err := net.LookupHost(h.name())
	require.NoError(h.t, err)
	h.nft(fmt.Sprintf(`table ip %s {
		chain arriving { type filter hook input priority 0; ip saddr %s drop; }
		chain leaving { type filter hook output priority 0; ip daddr %[2]s drop; }
	}`, h.name(), addresses[0]))
	return func() { h.nft("delete table ip " + h.name()) }
}

// throttle slows the host's link both ways, until undo or a reboot.
func (h *host) throttle(rate string) (undo func()) {
	shape := func(queue string) {
		labtest.Run(h.t, h.name(), "tc qdisc replace dev eth0 root "+queue)
		output, err := exec.Command("/usr/sbin/tc", strings.Fields("qdisc replace dev v"+h.name()+" root "+queue)...).CombinedOutput()
		require.NoError(h.t, err, "%s", output)
	}
	shape("tbf burst 64kb latency 200ms rate " + rate)
	return func() { shape("pfifo") }
}

func (h *host) nft(rules string) {
	command := exec.Command("/usr/sbin/nft", "-f", "-")
	command.Stdin = strings.NewReader(rules + "\n")
	output, err := command.CombinedOutput()
	require.NoError(h.t, err, "%s", output)
}

// reboot keeps the host out of reach until its disks are mounted again.
func (h *host) reboot() (heal func()) {
	heal = h.blackhole()
	require.NoError(h.t, h.Reboot())
	h.mountAll()
	return heal
}

// wipeJournals loses every claim, as a power cut or a restored snapshot may.
func (h *host) wipeJournals() (heal func()) {
	files, err := filepath.Glob(filepath.Join(h.journals.dir, "*", "journal", "*"))
	require.NoError(h.t, err)
	if len(files) == 0 {
		return nil
	}
	for _, file := range files {
		require.NoError(h.t, os.RemoveAll(file))
	}
	return nothingToHeal
}
