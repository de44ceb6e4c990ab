package sshconfig

import (
	"errors"
	"strings"

	"github.com/rivet/rivet/internal/remote/transport/filecache"
)

// directive is one line. A bad line keeps its error, which matters only to hosts that reach it.
type directive struct {
	keyword string
	args    []string
	line    int
	err     error
}

func parse(text []byte, _ filecache.Version[[]directive]) []directive {
	var directives []directive
	for index, line := range strings.Split(string(text), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		end := strings.IndexAny(line+" ", " \t=")
		d := directive{keyword: strings.ToLower(line[:end]), line: index + 1}
		rest := strings.TrimLeft(line[end:], " \t=")
		if strings.HasSuffix(d.keyword, "command") && rest != "" {
			d.args = []string{rest} // A shell reads these.
		} else {
			d.args, d.err = splitWords(rest)
		}
		if d.err == nil && len(d.args) == 0 {
			d.err = errors.New(line[:end] + " needs a value")
		}
		directives = append(directives, d)
	}
	return directives
}

// splitWords follows OpenSSH, where, unlike in a shell, most backslashes stand for themselves.
func splitWords(text string) ([]string, error) {
	var (
		words  []string
		word   []byte
		inWord bool
		quote  byte
	)
	text += " "
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote == 0 && (c == ' ' || c == '\t'):
			if inWord {
				words, word, inWord = append(words, string(word)), nil, false
			}
			continue
		case c == '#' && !inWord:
			return words, nil
		case c == '\\' && i+2 < len(text) && isEscapable(text[i+1], quote):
			i++
			word = append(word, text[i])
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote != 0 && c == quote:
			quote = 0
		default:
			word = append(word, c)
		}
		inWord = true
	}
	if quote != 0 {
		return nil, errors.New("a quote is not closed")
	}
	return words, nil
}

func isEscapable(c, quote byte) bool {
	return c == '\\' || c == '"' || c == '\'' || (c == ' ' && quote == 0)
}
