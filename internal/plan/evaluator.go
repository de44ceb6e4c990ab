package plan

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/plan/language"
	"github.com/rivet/rivet/internal/puppet"
	"github.com/rivet/rivet/internal/site"
)

const (
	maxRequest = 256 << 20
	memoryPoll = 100 * time.Millisecond
	// effectGrace is how long an interruption waits for a Ruby function that may be changing something.
	effectGrace = 5 * time.Second
)

var errLost = errors.New("the evaluator ended")

// evaluator is the Ruby process. language/evaluator/link.rb is its side of the conversation.
type evaluator struct {
	process  *puppet.Process
	requests *bufio.Scanner
	scratch  string
	// inEffect says that a function has been marked as begun, and has no record yet.
	inEffect atomic.Bool
	tooLarge atomic.Bool
}

func startEvaluator(ctx context.Context, at *site.Site, content *site.Content, env ...string) (*evaluator, error) {
	scratch, err := os.MkdirTemp("", "rivet-plan-")
	if err != nil {
		return nil, fault.New(fault.File, "Could not make a directory for the plan's evaluator: %v. Check TMPDIR.", err)
	}
	process, err := puppet.StartProcess(ctx, puppet.CompilerConfig{
		Modules: content.Modules, ProjectDir: content.Project.Dir, HieraConfig: content.Project.HieraConfig,
		Ruby: at.Settings.CompilerRuby(), CacheDir: at.CompilerCache(),
	}, language.Evaluator(), append(env, "RIVET_SCRATCH="+scratch,
		// Ruby's own sizes allow a branch only 14 nested plans. The memory is reserved, not used.
		"RUBY_FIBER_VM_STACK_SIZE=2097152", "RUBY_FIBER_MACHINE_STACK_SIZE=8388608")...)
	if err != nil {
		_ = os.RemoveAll(scratch) // It is empty, or nearly.
		return nil, err
	}
	r := &evaluator{process: process, requests: bufio.NewScanner(process.Socket), scratch: scratch}
	r.requests.Buffer(make([]byte, 64<<10), maxRequest)
	// A last line without its end is what a kill left of a request.
	r.requests.Split(func(text []byte, _ bool) (int, []byte, error) { return bufio.ScanLines(text, false) })
	return r, nil
}

func (r *evaluator) close() {
	r.process.Kill()
	_ = os.RemoveAll(r.scratch) // It is nearly empty.
}

// watch kills the process if the context ends or it outgrows its memory, until stop is called.
func (r *evaluator) watch(ctx context.Context, memory int) (stop func()) {
	stopped, gone := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(gone)
		var interrupted time.Time
		for done, polls := ctx.Done(), time.Tick(memoryPoll); ; {
			select {
			case <-stopped:
				return
			case <-done:
				done, interrupted = nil, time.Now()
			case <-polls:
				r.tooLarge.Store(r.resident() > memory)
			}
			if r.tooLarge.Load() || (!interrupted.IsZero() && (!r.inEffect.Load() || time.Since(interrupted) > effectGrace)) {
				r.process.Kill()
				return
			}
		}
	}()
	return func() { close(stopped); <-gone }
}

// resident is zero where there is no /proc.
func (r *evaluator) resident() int {
	process, err := procfs.NewProc(r.process.ID)
	if err != nil {
		return 0
	}
	stat, _ := process.Stat()
	return stat.ResidentMemory()
}

// receive returns the next request, whose body lasts until the one after it.
func (r *evaluator) receive(limits Limits) (request, error) {
	if r.requests.Scan() {
		kind, body, _ := bytes.Cut(r.requests.Bytes(), []byte(" "))
		return request{kind: string(kind), body: body}, nil
	}
	switch {
	case errors.Is(r.requests.Err(), bufio.ErrTooLong):
		return request{}, halt{fault.New(fault.Limit, "A value in the plan is past the limit of %d MiB. Pass large data as a file.", maxRequest>>20)}
	case r.tooLarge.Load():
		return request{}, halt{fault.New(fault.Limit, "The plan has passed the limit of %d MiB of memory. "+
			"Look for a value that grows without end, or keep less of each result.", limits.Memory>>20)}
	}
	return request{}, errLost
}

// reply ignores a process that is gone, which the next receive finds.
func (r *evaluator) reply(answer reply) error {
	line, err := data.Encode(answer)
	if err == nil {
		_, _ = r.process.Socket.Write(append(line, '\n'))
	}
	return err
}
