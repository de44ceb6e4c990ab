//go:build linux

package chaos

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
)

const restartPause = 500 * time.Millisecond

// slot holds the current process of a program that is started again and again.
type slot struct {
	t    testing.TB
	name string
	// down is held while the program must not be started.
	down sync.Mutex

	mutex sync.Mutex
	lives []*harness.Process
}

func (s *slot) launch(command *exec.Cmd) *harness.Process {
	s.down.Lock()
	defer s.down.Unlock()
	process := harness.Launch(s.t, command)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.lives = append(s.lives, process)
	return process
}

// current returns nil if the program is not running.
func (s *slot) current() *harness.Process {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.lives) == 0 || s.lives[len(s.lives)-1].HasEnded() {
		return nil
	}
	return s.lives[len(s.lives)-1]
}

// retire returns the processes since the last call, and goes on tracking the one that runs.
func (s *slot) retire() []*harness.Process {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	lives := s.lives
	if s.lives = nil; len(lives) > 0 && !lives[len(lives)-1].HasEnded() {
		s.lives = append(s.lives, lives[len(lives)-1])
	}
	return lives
}

// supervise restarts the program whenever it ends, as a service manager would.
func (s *slot) supervise(command func() *exec.Cmd) {
	var supervisor sync.WaitGroup
	supervisor.Go(func() {
		for ctx := s.t.Context(); ctx.Err() == nil; time.Sleep(restartPause) {
			if s.current() == nil {
				s.launch(command())
			}
		}
	})
	s.t.Cleanup(supervisor.Wait)
}

func (s *slot) kill() (heal func()) {
	s.down.Lock()
	process := s.current()
	if process == nil {
		s.down.Unlock()
		return nil
	}
	process.Kill()
	return s.down.Unlock
}

func (s *slot) freeze() (heal func()) {
	process := s.current()
	if process == nil {
		return nil
	}
	process.Signal(syscall.SIGSTOP)
	return func() { process.Signal(syscall.SIGCONT) }
}

// numbersIn returns the numbers that a file begins with.
func numbersIn(t testing.TB, path string) (numbers []int) {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	for field := range strings.FieldsSeq(string(content)) {
		number, err := strconv.Atoi(field)
		if err != nil {
			break
		}
		numbers = append(numbers, number)
	}
	return numbers
}

func childrenOf(t testing.TB, pid int) []int {
	return numbersIn(t, fmt.Sprintf("/proc/%d/task/%[1]d/children", pid))
}

func awaitDeath(t testing.TB, pids []int) {
	for _, pid := range pids {
		harness.Eventually(t, "a killed process is gone", func() bool {
			_, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
			return err != nil
		})
	}
}
