package shell

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const testMarker = "QWERTYUIOPASDFGHJKLZXCVBNM"

func header(text string) string { return "\x1e" + testMarker + " " + text + "\n" }

func FuzzAnyBodySurvivesFraming(f *testing.F) {
	f.Add([]byte("plain\n"), uint16(3))
	f.Add([]byte("\x1e"), uint16(1))
	f.Add([]byte("\x1eQWERTY end\n\x00\xff"), uint16(4))
	f.Add(bytes.Repeat([]byte("x"), 3*maxHeader), uint16(maxHeader))
	f.Fuzz(func(t *testing.T, body []byte, wakeAt uint16) {
		if bytes.Contains(body, []byte(testMarker)) {
			return // A target's output cannot know the marker.
		}
		cut := min(int(wakeAt), len(body))
		stream := "motd" + header("out a b") + string(body[:cut]) + header(tagWake) + string(body[cut:]) + header(tagEnd) + header(tagEnd)
		wakes := 0
		replies := newDecoder(iotest.HalfReader(strings.NewReader(stream)), testMarker, func() { wakes++ })

		reply, err := replies.next()
		require.NoError(t, err)
		part, found := reply.Find("out")
		require.True(t, found)
		assert.Equal(t, "a b", part.Args)
		assert.Equal(t, string(body), string(part.Body))
		assert.Equal(t, 1, wakes)

		reply, err = replies.next()
		require.NoError(t, err)
		assert.Len(t, reply, 1)
	})
}

func FuzzOnlyAnEndHeaderEndsAReply(f *testing.F) {
	f.Add([]byte(header("status") + "x"))
	f.Add([]byte("\x1e" + testMarker + " "))
	f.Add([]byte(header("") + header(tagEnd)))
	f.Fuzz(func(t *testing.T, stream []byte) {
		if _, err := newDecoder(bytes.NewReader(stream), testMarker, func() {}).next(); err == nil {
			assert.Contains(t, string(stream), "\x1e"+testMarker+" "+tagEnd)
		}
	})
}

func TestAnEndlessReplyIsRefused(t *testing.T) {
	_, err := newDecoder(io.LimitReader(zeros{}, 2*maxReply), testMarker, nil).next()
	assert.ErrorIs(t, err, errOversized)
}

type zeros struct{}

func (zeros) Read(buffer []byte) (int, error) {
	clear(buffer)
	return len(buffer), nil
}
