// Package chunked reads content that is fetched in pieces of a fixed size.
package chunked

import "io"

// NewReader joins the chunks that fetch returns for 0, 1, 2… The first short one is the last.
func NewReader(size int, fetch func(index int) ([]byte, error)) io.Reader {
	return &reader{size: size, fetch: fetch}
}

type reader struct {
	size   int
	fetch  func(index int) ([]byte, error)
	next   int
	unread []byte
	ended  bool
}

func (r *reader) Read(buffer []byte) (int, error) {
	if len(r.unread) == 0 && !r.ended {
		chunk, err := r.fetch(r.next)
		if err != nil {
			return 0, err
		}
		r.unread, r.next, r.ended = chunk, r.next+1, len(chunk) < r.size
	}
	if len(r.unread) == 0 {
		return 0, io.EOF
	}
	n := copy(buffer, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
