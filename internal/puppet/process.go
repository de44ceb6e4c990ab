package puppet

import (
	"context"
	"net"
	"syscall"
)

// Process is another package's Ruby program, running on this machine beside Puppet.
type Process struct {
	ID int
	// Socket is its stdin.
	Socket *net.UnixConn

	server *server
}

// StartProcess runs a program that follows ruby/project.rb. Like the compiler, it must read a line
// of configuration and answer with Puppet's version. The context bounds only that.
func StartProcess(ctx context.Context, config CompilerConfig, source []byte, env ...string) (*Process, error) {
	started, err := startProgram(ctx, config, launching{name: "plan evaluator", program: program(join("project"), source), env: env})
	if err != nil {
		return nil, err
	}
	return &Process{ID: started.pid, Socket: started.control, server: started}, nil
}

// Kill ends it at once, with the processes that it has started.
func (p *Process) Kill() {
	if p.server.running.Err() == nil {
		_ = syscall.Kill(-p.ID, syscall.SIGKILL) // It may just have ended.
	}
	p.server.stop()
}
