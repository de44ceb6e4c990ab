package yamlfile

import (
	"bytes"
	"strings"

	"github.com/rivet/rivet/internal/data"
)

// CheckCount refuses YAML past data.MaxValues, without parsing it.
func CheckCount(name string, text []byte) error {
	if len(text) > data.MaxValues && countValues(text, data.MaxValues) > data.MaxValues {
		return fileError(name, "%s holds more than the limit of %d values. Split it into smaller files.", name, data.MaxValues)
	}
	return nil
}

// counter counts the list items, map entries and comments of YAML text. The library builds a
// whole tree, of a hundred times the text's size at worst, and cannot be stopped at a count. So
// this goes first, and follows only as much of YAML as tells text from structure.
type counter struct {
	text      []byte
	at        int
	lineStart int
	// brackets holds the '[' and '{' that are open.
	brackets []byte
	// indent is the column of the last key or dash outside brackets. Its text is indented further.
	indent int
	count  int
}

// countValues stops as soon as it is past limit.
func countValues(text []byte, limit int) int {
	for _, lineBreak := range []string{"\u0085", "\u2028", "\u2029"} {
		if bytes.Contains(text, []byte(lineBreak)) {
			text = bytes.ReplaceAll(text, []byte(lineBreak), []byte("\n"))
		}
	}
	c := &counter{text: text, indent: -1}
	key := -1 // the column at which the line's next key would start
	for c.skipBlanks(); c.at < len(text) && c.count <= limit; c.skipBlanks() {
		line := c.lineStart
		if key < 0 {
			key = c.column()
		}
		if !c.inBrackets() && c.atMark("-?:") {
			c.indent, key = key, -1
			c.count++
			c.at++
		} else {
			c.token()
		}
		if c.skipBlanks(); c.lineStart != line {
			key = -1
		}
	}
	return c.count
}

func (c *counter) token() {
	switch char := c.text[c.at]; {
	case c.atDocumentMark():
		c.at += len("---")
		c.indent = -1
	case char == '#':
		c.count++
		c.skipLine()
	case char == '[' || char == '{':
		c.brackets = append(c.brackets, char)
		c.at++
		c.countItem()
	case char == ']' || char == '}':
		c.brackets = c.brackets[:max(0, len(c.brackets)-1)]
		c.at++
	case char == ',':
		c.at++
		c.countItem()
	case c.inBrackets() && (char == ':' || char == '?'):
		if c.brackets[len(c.brackets)-1] == '[' {
			c.count++ // an item that is a map of one entry
		}
		c.at++
	case char == '"' || char == '\'':
		c.skipQuoted(char)
	case char == '|' || char == '>':
		c.skipBlock()
	case char == '&' || char == '*':
		c.skipUntil(" \t\r\n,:?]}")
	case char == '!':
		c.skipUntil(" \t\r\n")
	default:
		c.skipPlain()
	}
}

func (c *counter) countItem() {
	if c.skipBlanks(); !c.atAny("]}") {
		c.count++
	}
}

func (c *counter) skipQuoted(quote byte) {
	for c.at++; c.at < len(c.text) && c.text[c.at] != quote; c.step() {
		if quote == '"' && c.text[c.at] == '\\' && c.at+1 < len(c.text) {
			c.at++
		}
	}
	c.at = min(c.at+1, len(c.text))
}

func (c *counter) skipBlock() {
	for c.skipLine(); c.at < len(c.text); c.skipLine() {
		if c.skipBlanks(); c.column() <= max(c.indent, 0) {
			return
		}
	}
}

func (c *counter) skipPlain() {
	for c.at++; c.at < len(c.text); {
		switch line := c.lineStart; {
		case c.atMark(":"), c.inBrackets() && c.atAny(",?[]{}"):
			return
		case !isBlank(c.text[c.at]):
			c.at++
		default:
			c.skipBlanks()
			if c.atAny("#") || c.atDocumentMark() || c.lineStart != line && !c.inBrackets() && c.column() <= c.indent {
				return
			}
		}
	}
}

func (c *counter) skipLine() { c.skipUntil("\r\n") }

func (c *counter) skipUntil(ends string) {
	for c.at < len(c.text) && !c.atAny(ends) {
		c.at++
	}
}

func (c *counter) skipBlanks() {
	for c.at < len(c.text) && isBlank(c.text[c.at]) {
		c.step()
	}
}

func (c *counter) step() {
	if c.at++; c.text[c.at-1] == '\n' || c.text[c.at-1] == '\r' {
		c.lineStart = c.at
	}
}

func (c *counter) column() int      { return c.at - c.lineStart }
func (c *counter) inBrackets() bool { return len(c.brackets) > 0 }

func (c *counter) atAny(chars string) bool {
	return c.at < len(c.text) && strings.IndexByte(chars, c.text[c.at]) >= 0
}

// atMark is atAny for the characters that mean something only before a blank.
func (c *counter) atMark(chars string) bool { return c.atAny(chars) && c.blankAt(c.at+1) }

func (c *counter) atDocumentMark() bool {
	rest := c.text[c.at:]
	return c.column() == 0 && (bytes.HasPrefix(rest, []byte("---")) || bytes.HasPrefix(rest, []byte("..."))) && c.blankAt(c.at+len("---"))
}

func (c *counter) blankAt(offset int) bool { return offset >= len(c.text) || isBlank(c.text[offset]) }

func isBlank(char byte) bool { return char == ' ' || char == '\n' || char == '\t' || char == '\r' }
