package security

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// search looks for marked values, and notes where it saw which.
type search struct {
	forms map[string][][]byte

	mutex sync.Mutex
	// found maps a kind of place, then a value's name, to the last item that held it.
	found map[string]map[string]string
}

func newSearch(values map[string]string) *search {
	s := &search{forms: map[string][][]byte{}, found: map[string]map[string]string{}}
	for name, value := range values {
		s.forms[name] = [][]byte{[]byte(value), []byte(hex.EncodeToString([]byte(value)))}
		// Base64 spells a value in three ways, by its offset in the text around it.
		for skip := range 3 {
			whole := (len(value) - skip) / 3 * 3
			s.forms[name] = append(s.forms[name], base64.StdEncoding.AppendEncode(nil, []byte(value[skip:skip+whole])))
		}
	}
	return s
}

func (s *search) in(place, item string, content []byte) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.found[place] == nil {
		s.found[place] = map[string]string{}
	}
	for name, forms := range s.forms {
		for _, form := range forms {
			if bytes.Contains(content, form) {
				s.found[place][name] = item
			}
		}
	}
}

func (s *search) saw(place, name string) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.found[place][name] != ""
}

// watchProcesses samples every command line, except those that start as the test typed them. The
// lab's hosts are PID namespaces, so the controller sees their processes too.
func (s *search) watchProcesses(ctx context.Context, typed string) {
	own, _ := os.Readlink("/proc/self/ns/pid")
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		processes, _ := filepath.Glob("/proc/[0-9]*")
		for _, process := range processes {
			line, _ := os.ReadFile(process + "/cmdline") // It may have ended.
			if len(line) == 0 || strings.HasPrefix(string(line), typed) {
				continue
			}
			place := targetProcesses
			if namespace, _ := os.Readlink(process + "/ns/pid"); namespace == own {
				place = controllerProcesses
			}
			s.in(place, string(line), line)
		}
	}
}

func TestSearchSeesThroughEncodings(t *testing.T) {
	const value = "0123456789-marked-value"
	for _, before := range []string{"", "a", "ab"} {
		text := []byte(before + value + "and more")
		for _, content := range []string{string(text), hex.EncodeToString(text), base64.StdEncoding.EncodeToString(text)} {
			s := newSearch(map[string]string{"present": value, "absent": "another-marked-value"})
			s.in("place", "item", []byte(content))
			assert.Equal(t, map[string]string{"present": "item"}, s.found["place"], content)
		}
	}
}
