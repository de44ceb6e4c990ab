package transfer

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/shell"
	"github.com/rivet/rivet/internal/remote/shellquote"
)

const (
	downloadBlock = 256 << 10
	downloadChunk = 16 * downloadBlock

	// A file that changes is watched for a few pauses, and read from its start a few times.
	settlePause         = 100 * time.Millisecond
	maxPauses, maxReads = 3, 3
)

// stampFunctions prints a line for each file, or for stdin, that any write to the file changes.
// The first stat is GNU's and BusyBox's, and the second that of the BSDs and macOS.
const stampFunctions = `if stat -c %s / >/dev/null; then
rv_stamps() { say stamps; [ $# -gt 0 ] || set -- /dev/stdin; stat -L -c '%s %i %y %z' "$@"; }
else rv_stamps() { say stamps; stat -L -f '%z %i %Fm %Fc' "$@"; }; fi`

// stamp stands for one version of a file. It is zero if the target cannot tell.
type stamp struct {
	size int64
	rest string
}

func stampsIn(reply shell.Reply, count int) []stamp {
	part, _ := reply.Find("stamps")
	stamps := make([]stamp, count)
	if lines := strings.Split(string(part.Body), "\n"); len(lines) == count+1 {
		for i := range stamps {
			digits, rest, _ := strings.Cut(lines[i], " ")
			if size, err := strconv.ParseUint(digits, 10, 62); err == nil {
				stamps[i] = stamp{int64(size), rest}
			}
		}
	}
	return stamps
}

var errRewritten = errors.New("the file was rewritten while it was being read")

func (d *download) fetchAlone(ctx context.Context, name string) error {
	entry := d.entry(name)
	growing, err := backoff.Retry(ctx, func() (bool, error) {
		file := &openFile{ctx: ctx, remote: d.remote, name: name, shown: entry.Path}
		err := d.sink(entry, file)
		if err != nil && !errors.Is(err, errRewritten) {
			err = backoff.Permanent(err)
		}
		return file.growing, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(settlePause)), backoff.WithMaxTries(maxReads), backoff.WithMaxElapsedTime(0))
	if errors.Is(err, errRewritten) {
		return downloadError("%q was rewritten each time that it was read. Download it when it is at rest, or download a copy.", entry.Path)
	}
	if growing {
		d.Growing = append(d.Growing, entry.Path)
	}
	return err
}

// The shell holds a file open twice: to read it, and to check what it read.
const reading, checking = 7, 8

// openFile reads one version of a file, or ends in errRewritten. An open file outlives a rename.
// Writes in place show in its stamp, and then only a second reading can tell a log that has grown
// from a file that is half old and half new.
type openFile struct {
	ctx         context.Context // Read has no other way to get it.
	remote      *shell.Shell
	name, shown string

	opened bool
	// first is the stamp from before any was read, and last the one from before the latest pause.
	first, last stamp
	pauses      int
	size        int64
	digest      maphash.Hash
	growing     bool

	unread []byte
	err    error
}

func (f *openFile) Read(buffer []byte) (int, error) {
	for len(f.unread) == 0 {
		if f.err != nil {
			return 0, f.err
		}
		f.err = f.advance()
	}
	n := copy(buffer, f.unread)
	f.unread = f.unread[n:]
	return n, nil
}

func (f *openFile) advance() error {
	chunk, now, err := f.next(reading)
	if err != nil {
		return err
	}
	_, _ = f.digest.Write(chunk) // Never fails.
	f.unread, f.size = chunk, f.size+int64(len(chunk))

	// The files of /proc and /sys never change their stamp, and have no true size.
	steady := now == f.last
	switch atEnd := len(chunk) == 0 || (len(chunk) < downloadChunk && (now.size == f.size || !steady)); {
	case !steady && now.size < max(f.size, f.last.size):
		return errRewritten
	case !atEnd:
		return nil
	case (!steady || (f.size == 0 && now != stamp{})) && f.pauses < maxPauses:
		// An empty file may be one that a program has just cleared, to write it anew.
		f.pauses, f.last = f.pauses+1, now
		time.Sleep(settlePause)
		return nil
	case now == f.first && now != stamp{}:
		return io.EOF
	}
	f.growing = now.size > f.last.size
	return f.check()
}

// check returns io.EOF if the file still begins with all that was read.
func (f *openFile) check() error {
	var again maphash.Hash
	again.SetSeed(f.digest.Seed())
	for left := f.size; left > 0; {
		chunk, _, err := f.next(checking)
		if err != nil {
			return err
		} else if len(chunk) == 0 {
			return errRewritten
		}
		chunk = chunk[:min(int64(len(chunk)), left)]
		_, _ = again.Write(chunk) // Never fails.
		left -= int64(len(chunk))
	}
	if again.Sum64() != f.digest.Sum64() {
		return errRewritten
	}
	return io.EOF
}

// next returns a chunk, and the stamp from after it was read.
func (f *openFile) next(descriptor int) ([]byte, stamp, error) {
	script := fmt.Sprintf("say content && dd bs=%d count=%d <&%d && say whole && rv_stamps <&%[3]d",
		downloadBlock, downloadChunk/downloadBlock, descriptor)
	if !f.opened {
		// head gives the reason why a file cannot be read, and `command` keeps the shell alive.
		script = fmt.Sprintf("must %s head -c 1 %s && command exec %d<%[2]s %[4]d<%[2]s && { rv_stamps <&%[3]d; %[5]s; }",
			fault.CodeDownload, shellquote.Word(f.name), reading, checking, script)
	}
	reply, err := f.remote.Do(f.ctx, script)
	if err != nil {
		return nil, stamp{}, err
	}
	whole := slices.IndexFunc(reply, func(part shell.Part) bool { return part.Tag == "whole" })
	if whole < 0 {
		return nil, stamp{}, downloadError("The target could not read all of %q. Check its disk.", f.shown)
	}
	if !f.opened {
		f.opened, f.first = true, stampsIn(reply[:whole], 1)[0]
		f.last = f.first
	}
	content, _ := reply.Find("content")
	return content.Body, stampsIn(reply[whole:], 1)[0], nil
}
