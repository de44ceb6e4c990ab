package puppet

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
)

var (
	errNoChild   = errors.New("the compiler ended before it took the request")
	errNoCatalog = errors.New("the compiler ended without giving a catalog")
)

// exchange gives the server a manifest, and a new child of it a request. The child says its process
// ID, answers, and ends when its socket closes. It outlives a server that crashes.
func (s *server) exchange(ctx context.Context, manifest, request []byte, planned *Scope) (answer, error) {
	socket, err := s.fork()
	if err != nil {
		return answer{}, err
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()

	limited := &io.LimitedReader{R: socket, N: MaxCatalogBytes}
	reader := bufio.NewReader(limited)
	var child int
	if err = writeLine(socket, manifest); err == nil {
		_, err = fmt.Fscanln(reader, &child)
	}
	switch {
	case ctx.Err() != nil:
		return answer{}, ctx.Err()
	case err != nil, child <= 1:
		return answer{}, errNoChild
	}
	if err := writeLine(socket, request); err != nil {
		return answer{}, errNoCatalog
	}
	var found answer
	if err = planned.serve(ctx, reader, socket); err == nil {
		found, _, err = awaitAnswer(reader)
	}
	if errors.Is(err, net.ErrClosed) {
		// A child stuck in native code would never notice that its socket has closed.
		_ = syscall.Kill(-child, syscall.SIGKILL)
	}
	switch {
	case errors.As(err, new(readError)):
		return answer{}, err
	case limited.N == 0:
		return answer{}, fmt.Errorf("the catalog is larger than the limit of %d MiB", MaxCatalogBytes>>20)
	case err != nil:
		return answer{}, errNoCatalog
	}
	return found, nil
}

func writeLine(socket net.Conn, line []byte) error {
	_, err := (&net.Buffers{line, []byte("\n")}).WriteTo(socket)
	return err
}

func isObject(text json.RawMessage) bool { return bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) }
