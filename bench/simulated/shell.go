package simulated

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
)

const (
	endOfRequest = "; say end\n"
	endOfLibrary = "eval \"$rv_library\"\n"
)

// operation is an entry in a target's journal. It belongs to the fleet's mutex.
type operation struct {
	step, token, stop string
	started           bool
	collected         bool
	exitCode          string
	stdout            []byte
	ended             chan struct{}
}

func (o *operation) state() string {
	switch {
	case o.collected:
		return "collected"
	case o.exitCode != "":
		return "exited"
	case o.started:
		return "running"
	case o.stop != "":
		return "withdrawn"
	}
	return "claimed"
}

// shell plays /bin/sh with internal/remote/journal's scripts loaded, in internal/remote/shell's framing.
type shell struct {
	fleet   *Fleet
	target  int
	channel ssh.Channel
	writing sync.Mutex

	marker, operationID string
	reply               bytes.Buffer
}

func (s *shell) converse() {
	defer s.channel.Close()
	input := bufio.NewReader(s.channel)
	var request strings.Builder
	for {
		line, err := input.ReadString('\n')
		if err != nil {
			return
		}
		if marker, found := strings.CutPrefix(line, "rv_marker="); found && s.marker == "" {
			s.marker = strings.TrimSpace(marker)
		}
		request.WriteString(line)
		switch {
		case line == endOfLibrary:
			request.Reset()
		case strings.HasPrefix(line, "rv_feed()") && strings.HasSuffix(line, endOfRequest):
			s.receiveFile(line, input)
			request.Reset()
		case strings.HasSuffix(line, endOfRequest):
			s.run(request.String())
			s.finishReply()
			request.Reset()
		}
	}
}

func (s *shell) receiveFile(command string, input io.Reader) {
	_, size, _ := strings.Cut(command, "head -c ")
	count, _ := strconv.ParseInt(strings.Fields(size)[0], 10, 64)
	s.finishReply()
	_, _ = io.CopyN(io.Discard, input, count) // The next read finds a broken connection.
	s.finishReply()
}

func (s *shell) header(words ...string) []byte {
	return []byte("\x1e" + s.marker + " " + strings.Join(words, " ") + "\n")
}

func (s *shell) say(words ...string) { s.reply.Write(s.header(words...)) }

func (s *shell) finishReply() {
	s.say("end")
	s.write(s.reply.Bytes())
	s.reply.Reset()
}

func (s *shell) write(text []byte) {
	s.writing.Lock()
	defer s.writing.Unlock()
	_, _ = s.channel.Write(text) // The next read finds a broken connection.
}

// run calls the journal's functions in a script, and ignores its other commands.
func (s *shell) run(script string) {
	for _, words := range commandsIn(script) {
		if s.call(words[0], words[1:]) {
			s.launch()
		}
	}
}

// commandsIn splits a script into commands, leaving out all that is in single quotes.
func commandsIn(script string) (commands [][]string) {
	var bare strings.Builder
	for rest := script; rest != ""; {
		before, quoted, _ := strings.Cut(rest, "'")
		bare.WriteString(before)
		rest = quoted
		if !strings.HasSuffix(before, `\`) {
			_, rest, _ = strings.Cut(quoted, "'")
		}
	}
	for _, command := range strings.FieldsFunc(bare.String(), func(r rune) bool { return strings.ContainsRune("\n;&{}", r) }) {
		if words := strings.Fields(command); len(words) > 0 {
			commands = append(commands, words)
		}
	}
	return commands
}

// call reports whether it started the job.
func (s *shell) call(function string, arguments []string) (started bool) {
	f := s.fleet
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if function == "rv_open" {
		s.operationID = arguments[0]
	}
	op := s.operation()
	switch function {
	case "rv_claim":
		op.token = cmp.Or(op.token, arguments[0])
		s.sayStatus(op)
	case "rv_status":
		s.sayStatus(op)
	case "rv_missing":
		s.sayMissing(arguments)
	case "rv_launch":
		if started = op.state() == "claimed"; started {
			op.started = true
			f.launches = append(f.launches, Launch{s.target, op.step})
			f.busy++
			f.peak = max(f.peak, f.busy)
		}
	case "rv_poll":
		offset, _ := strconv.Atoi(arguments[0])
		size, _ := strconv.Atoi(arguments[2])
		s.sayStatus(op)
		s.say("out")
		s.reply.Write(op.stdout[min(offset, len(op.stdout)):min(offset+size, len(op.stdout))])
	case "rv_append":
		if arguments[0] == "stop" && op.exitCode == "" {
			op.stop = cmp.Or(op.stop, arguments[1])
		}
	case "rv_processes":
		// It has none to list, so a job that is being stopped ends at once.
		op.end(nil, "143")
	case "rv_collect", "rv_retire", "rv_forget":
		if op.started && !op.collected {
			f.busy--
		}
		op.collected, op.stdout = true, nil
		if function == "rv_forget" {
			delete(f.operations, s.operationID)
		}
	}
	return started
}

func (s *shell) operation() *operation {
	op := s.fleet.operations[s.operationID]
	if op == nil {
		step, _, _ := strings.Cut(s.operationID, "-")
		op = &operation{step: step, ended: make(chan struct{})}
		if s.operationID != "" {
			s.fleet.operations[s.operationID] = op
		}
	}
	return op
}

func (s *shell) sayStatus(op *operation) {
	const boot, pid = "boot", "4242"
	s.say("status", strings.Join([]string{op.state(), op.token, boot, pid, op.exitCode, op.stop}, ","))
}

func (s *shell) sayMissing(names []string) {
	for _, name := range names {
		if file := (cachedFile{s.target, name}); !s.fleet.cached[file] {
			s.fleet.cached[file] = true
			s.say("missing", name)
		}
	}
}

func (o *operation) end(stdout []byte, exitCode string) {
	if o.exitCode == "" {
		o.stdout, o.exitCode = stdout, exitCode
		close(o.ended)
	}
}

// launch ends the job in the background, and then wakes the client.
func (s *shell) launch() {
	f := s.fleet
	f.mutex.Lock()
	op := s.operation()
	f.mutex.Unlock()
	wake := s.header("wake")
	go func() {
		select {
		case <-f.released:
			stdout, exitCode := f.outcome(s.target, op.step)
			f.mutex.Lock()
			op.end(stdout, exitCode)
			f.mutex.Unlock()
		case <-op.ended:
		}
		s.write(wake)
	}()
}

func (f *Fleet) outcome(target int, step string) (stdout []byte, exitCode string) {
	fails := f.options.Fails != nil && f.options.Fails(target, step)
	message, _ := json.Marshal(f.options.Message) // Any string can be encoded.
	switch {
	case fails && step == "facts":
		return fmt.Appendf(nil, "rivet-answer:{\"error\":%s}\n", message), "0"
	case fails:
		return fmt.Appendf(nil, `{"_error":{"kind":"simulated/failure","msg":%s,"details":{}}}`, message), "1"
	case f.options.Output != nil:
		return f.options.Output, "0"
	case step == "facts":
		return fmt.Appendf(nil, "rivet-answer:{\"facts\":%s,\"warnings\":[]}\n", Facts(target)), "0"
	}
	return []byte(`{"status":"done"}`), "0"
}
