package render

import (
	"bytes"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/journal"
)

// longestLine bounds what is held back for each stream. A longer line is shown in parts.
const longestLine = 1 << 20

// lineJoiner turns output events into whole lines. An attempt that takes over a job logs its
// output again from the start, so what has been seen is dropped.
type lineJoiner struct {
	// byTarget holds the streams of each target's current operation.
	byTarget map[source]map[streamKey]*streamState
}

// source is a target in one part, as several may be at work on it.
type source struct{ part, target string }

func sourceOf(event record.Event) source { return source{event.Part, event.Target} }

type streamKey struct {
	operation string
	stream    journal.Stream
}

type streamState struct {
	seen    int
	partial []byte
	last    record.Event
}

type lineFunc func(from record.Event, line string)

func (j *lineJoiner) add(event record.Event, emit lineFunc) {
	if j.byTarget == nil {
		j.byTarget = map[source]map[streamKey]*streamState{}
	}
	if j.byTarget[sourceOf(event)] == nil {
		j.byTarget[sourceOf(event)] = map[streamKey]*streamState{}
	}
	key := streamKey{event.Operation, event.Stream}
	state := j.byTarget[sourceOf(event)][key]
	if state == nil {
		state = &streamState{}
		j.byTarget[sourceOf(event)][key] = state
	}
	fresh := event.Chunk[min(max(state.seen-event.Offset, 0), len(event.Chunk)):]
	state.seen = max(state.seen, event.Offset+len(event.Chunk))
	event.Chunk = nil
	state.last = event

	for piece := range bytes.Lines(fresh) {
		if state.partial = append(state.partial, piece...); bytes.HasSuffix(piece, []byte("\n")) {
			state.flush(emit)
		} else if len(state.partial) >= longestLine {
			whole := record.WholeCharacters(state.partial)
			emit(state.last, string(state.partial[:whole]))
			state.partial = bytes.Clone(state.partial[whole:])
		}
	}
}

// finish emits a target's last lines, if they had no line break.
func (j *lineJoiner) finish(ended record.Event, emit lineFunc) {
	for _, state := range j.byTarget[sourceOf(ended)] {
		state.flush(emit)
	}
}

func (s *streamState) flush(emit lineFunc) {
	if len(s.partial) > 0 {
		emit(s.last, string(bytes.TrimRight(s.partial, "\r\n")))
	}
	s.partial = nil
}
