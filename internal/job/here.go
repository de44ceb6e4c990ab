package job

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"time"

	"github.com/rivet/rivet/internal/fault"
)

// RunHere runs a job's Argv as a child of this process, for work that changes nothing and so
// needs no journal. It keeps at most limit bytes of each stream.
func RunHere(ctx context.Context, work Job, limit int) (Outcome, error) {
	stdout, stderr := &boundedBuffer{limit: limit}, &boundedBuffer{limit: limit}
	command := exec.CommandContext(ctx, work.Argv[0], work.Argv[1:]...)
	command.Dir, command.Env = work.Dir, os.Environ()
	for name, value := range work.Env {
		command.Env = append(command.Env, name+"="+value)
	}
	command.Stdin, command.Stdout, command.Stderr = bytes.NewReader(work.Stdin), stdout, stderr
	command.WaitDelay = time.Second

	err := command.Run()
	if ctx.Err() != nil {
		return Outcome{}, context.Cause(ctx)
	}
	if err != nil && !errors.As(err, new(*exec.ExitError)) {
		return Outcome{}, fault.New(fault.Task, "Could not run %s: %v", work.Argv[0], err).WithCode(fault.CodeExec)
	}
	return Outcome{
		Stdout: stdout.kept, Stderr: stderr.kept, ExitCode: command.ProcessState.ExitCode(), Truncated: stdout.cut || stderr.cut,
	}, nil
}

type boundedBuffer struct {
	limit int
	kept  []byte
	cut   bool
}

func (b *boundedBuffer) Write(chunk []byte) (int, error) {
	room := min(len(chunk), b.limit-len(b.kept))
	b.kept, b.cut = append(b.kept, chunk[:room]...), b.cut || room < len(chunk)
	return len(chunk), nil
}
