package step

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/store"
)

const (
	// shortOutput is the most that is kept within the log and the result, where it costs no commit
	// of its own. Longer output is stored once, and both point to it.
	shortOutput = 64 << 10
	// maxLogged bounds the output of one event.
	maxLogged = 256 << 10
)

// logOutput puts a job's output in the run's log as it arrives.
func (v *visit) logOutput(stream journal.Stream, offset int, chunk []byte) {
	v.log(stream, offset, chunk, false)
}

func (v *visit) log(stream journal.Stream, offset int, chunk []byte, storedApart bool) {
	for piece := range slices.Chunk(chunk, maxLogged) {
		event := record.Event{
			Kind: record.EventOutput, Step: v.stage.Step, Target: v.entry.Name,
			Operation: v.part.OperationID(v.stage.Step, v.entry.Position, v.try), Stream: stream, Offset: offset,
		}
		if storedApart {
			event.Size = len(piece)
		} else {
			event.Chunk = piece
		}
		v.part.Emit(event)
		offset += len(piece)
	}
}

// capture takes one attempt's output to the log and the store.
type capture struct {
	visit     *visit
	operation string
	streams   map[journal.Stream]*captured
	// order has both streams as they were seen.
	order []record.Span
	// isLong says that the output is in the store, and not here.
	isLong bool

	// A task's result may hold _sensitive, so its stdout stays out of the log from where an object begins.
	isTask, inResult bool
}

type captured struct {
	held                 []byte
	size, stored, logged int
}

// captureOutput returns the journal's Sink for the visit's job.
func (v *visit) captureOutput(ctx context.Context, isTask bool) func(journal.Stream, int, []byte) error {
	v.output = &capture{
		visit: v, operation: v.part.OperationID(v.stage.Step, v.entry.Position, v.try), isTask: isTask,
		streams: map[journal.Stream]*captured{journal.Stdout: {}, journal.Stderr: {}},
	}
	return func(stream journal.Stream, offset int, chunk []byte) error {
		return v.output.add(ctx, stream, offset, chunk)
	}
}

func (c *capture) add(ctx context.Context, stream journal.Stream, offset int, chunk []byte) error {
	if !c.isLong && c.size(journal.Stdout)+c.size(journal.Stderr)+len(chunk) > shortOutput {
		if err := c.moveToStore(ctx); err != nil {
			return err
		}
	}
	public := c.public(stream, chunk)
	into := c.streams[stream]
	if !c.isLong {
		into.held = append(into.held, chunk...)
	} else if err := c.store(ctx, stream, offset, public); err != nil {
		return err
	} else if err := c.store(ctx, stream, offset+len(public), chunk[len(public):]); err != nil { // Apart, as it is dropped later.
		return err
	}
	c.visit.log(stream, offset, public, c.isLong)
	into.size, into.logged = into.size+len(chunk), into.logged+len(public)

	if last := len(c.order) - 1; last >= 0 && c.order[last].Stream == stream {
		c.order[last].Size += len(chunk)
	} else {
		c.order = append(c.order, record.Span{Stream: stream, Offset: offset, Size: len(chunk)})
	}
	return nil
}

// public is the start of a chunk that may be logged.
func (c *capture) public(stream journal.Stream, chunk []byte) []byte {
	if !c.isTask || stream != journal.Stdout {
		return chunk
	}
	length := 0
	for line := range bytes.Lines(chunk) {
		if c.inResult = c.inResult || bytes.HasPrefix(bytes.TrimSpace(line), []byte("{")); c.inResult {
			break
		}
		length += len(line)
	}
	return chunk[:length]
}

func (c *capture) moveToStore(ctx context.Context) (err error) {
	for stream, from := range c.streams {
		if from.stored, err = c.visit.store.OutputSize(ctx, c.name(stream)); err != nil {
			return err
		}
		if err := c.store(ctx, stream, 0, from.held[:from.logged]); err != nil {
			return err
		}
		if err := c.store(ctx, stream, from.logged, from.held[from.logged:]); err != nil {
			return err
		}
		from.held = nil
	}
	c.isLong = true
	return nil
}

// store leaves out what an earlier attempt has stored.
func (c *capture) store(ctx context.Context, stream journal.Stream, offset int, chunk []byte) error {
	known := max(c.streams[stream].stored-offset, 0)
	if known >= len(chunk) {
		return nil
	}
	return c.visit.store.PutOutput(ctx, store.OutputFrom{Output: c.name(stream), Offset: offset + known}, chunk[known:])
}

func (c *capture) name(stream journal.Stream) store.Output {
	return store.Output{Run: c.visit.part.Run.Root, Operation: c.operation, Stream: stream}
}

func (c *capture) size(stream journal.Stream) int { return c.streams[stream].size }

func (c *capture) whole(stream journal.Stream) record.Span {
	return record.Span{Stream: stream, Size: c.size(stream)}
}

func (c *capture) excerpt(suffix string, spans ...record.Span) record.Excerpt {
	return record.Excerpt{Run: c.visit.part.Run.Root, Operation: c.operation, Spans: spans, Suffix: suffix}
}

// read returns the whole of a stream.
func (c *capture) read(ctx context.Context, stream journal.Stream) ([]byte, error) {
	if !c.isLong {
		return c.streams[stream].held, nil
	}
	content := make([]byte, c.size(stream))
	_, err := io.ReadFull(c.visit.store.OpenExcerpt(ctx, c.excerpt("", c.whole(stream))), content)
	return content, err
}

// text is a string, or an Excerpt that stands for one.
func (c *capture) text(suffix string, spans ...record.Span) any {
	if c.isLong {
		return c.excerpt(suffix, spans...)
	}
	var text []byte
	for _, span := range spans {
		text = append(text, c.streams[span.Stream].held[span.Offset:][:span.Size]...)
	}
	return string(text) + suffix
}

func (c *capture) commandValue(truncated bool) data.Map {
	value := data.Map{}
	var mark, outMark, errMark string
	if truncated {
		value["_truncated"] = true
		mark = fmt.Sprintf("\n[output cut: truncated at %d MiB]\n", job.MaxOutput>>20)
	}
	if c.size(journal.Stderr) > c.size(journal.Stdout) {
		errMark = mark
	} else {
		outMark = mark
	}
	value["stdout"] = c.text(outMark, c.whole(journal.Stdout))
	value["stderr"] = c.text(errMark, c.whole(journal.Stderr))
	value["merged_output"] = c.text(mark, c.order...)
	return value
}

// taskValue points a task's _output to the stored stdout, as far as the two are the same.
func (c *capture) taskValue(value data.Map, stdout []byte) data.Map {
	text, _ := value["_output"].(string)
	same := 0
	for same < min(len(text), len(stdout)) && text[same] == stdout[same] {
		same++
	}
	for same > 0 && same < len(text) && !utf8.RuneStart(text[same]) {
		same--
	}
	if same > shortOutput {
		value["_output"] = c.excerpt(text[same:], record.Span{Stream: journal.Stdout, Size: same})
	}
	return value
}

// spent is the part of a task's stdout that only its parser needed.
func (c *capture) spent(result record.Result) *store.OutputFrom {
	if !c.isLong || !c.isTask {
		return nil
	}
	needed := c.streams[journal.Stdout].logged
	for _, span := range result.Excerpts["_output"].Spans {
		needed = max(needed, span.Offset+span.Size)
	}
	return &store.OutputFrom{Output: c.name(journal.Stdout), Offset: needed}
}

// withoutExcerpts splits a value into what is stored with the result and what is stored apart.
func withoutExcerpts(value data.Map) (lean data.Map, excerpts map[string]record.Excerpt) {
	lean = data.DeepMerge(nil, value)
	for key, field := range value {
		if excerpt, isApart := field.(record.Excerpt); isApart {
			if excerpts == nil {
				excerpts = map[string]record.Excerpt{}
			}
			lean[key], excerpts[key] = "", excerpt
		}
	}
	return lean, excerpts
}
