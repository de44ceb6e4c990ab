package shell

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/rivet/rivet/internal/remote/job"
)

// A target's shell answers in parts. Each part starts with a header line,
//
//	0x1e MARKER TAG [ARGS] \n
//
// and its body runs to the next header. The marker is random and travels only on stdin, so no
// output can imitate a header, and no length has to be computed on the target.
const (
	headerStart = 0x1e
	maxHeader   = 8 << 10
	maxReply    = 2*job.MaxOutput + 1<<20

	tagEnd  = "end"  // closes a reply
	tagWake = "wake" // written by a background process, so it may land inside any body
)

var errOversized = errors.New("the target's shell sent more than was asked for")

// Part is one section of a Reply.
type Part struct {
	Tag  string
	Args string
	Body []byte
}

// Reply is what a script printed. The first part has no tag, and holds whatever came before the
// first header, such as a login script's greeting.
type Reply []Part

// Find returns the first part with the tag.
func (r Reply) Find(tag string) (Part, bool) {
	for _, part := range r {
		if part.Tag == tag {
			return part, true
		}
	}
	return Part{}, false
}

type decoder struct {
	source *bufio.Reader
	marker []byte
	onWake func()
	// lastLong is the size of the last body that was longer than a header may be.
	lastLong int
}

func newDecoder(source io.Reader, marker string, onWake func()) *decoder {
	return &decoder{source: bufio.NewReaderSize(source, maxHeader), marker: []byte(marker + " "), onWake: onWake}
}

// next reads one reply. With an error, it returns what had arrived.
func (d *decoder) next() (Reply, error) {
	reply := Reply{{}}
	for size := 0; size <= maxReply; {
		current := &reply[len(reply)-1]
		chunk, err := d.source.ReadSlice(headerStart)
		current.Body = d.extend(current.Body, chunk)
		size += len(chunk)
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if err != nil {
			return reply, err
		}
		if ahead, _ := d.source.Peek(len(d.marker)); !bytes.Equal(ahead, d.marker) {
			continue
		}
		if len(current.Body) > maxHeader {
			d.lastLong = len(current.Body)
		}
		current.Body = current.Body[:len(current.Body)-1]

		header, err := d.source.ReadSlice('\n')
		if err != nil {
			return reply, err
		}
		size += len(header)
		switch tag, args, _ := strings.Cut(string(header[len(d.marker):len(header)-1]), " "); tag {
		case tagEnd:
			return reply, nil
		case tagWake:
			d.onWake()
		default:
			reply = append(reply, Part{Tag: tag, Args: args})
		}
	}
	return reply, errOversized
}

// extend takes a long body to be as long as the last, as in a download. Growing to that by steps
// would copy it five times.
func (d *decoder) extend(body, chunk []byte) []byte {
	if len(body) > maxHeader && cap(body) < d.lastLong {
		body = slices.Grow(body, d.lastLong-len(body))
	}
	return append(body, chunk...)
}
