package yamlfile

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"unicode"

	"gopkg.in/yaml.v3"

	"github.com/rivet/rivet/internal/fault"
)

var (
	libraryMessage = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	unknownAnchor  = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
	// The library counts lines from 0 for these problems, and from 1 for the others.
	grammarProblem = regexp.MustCompile(`^did not find expected (node content|',' or|<document start>)`)
	// For these it gives the start of the enclosing block, which can be far from the slip.
	blockProblem = regexp.MustCompile(`^did not find expected (key|'-' indicator)`)
	tabIndent    = regexp.MustCompile(`^[ -]*\t`)
)

// syntaxError turns the library's complaint into a place and a remedy.
func syntaxError(name string, text []byte, err error) error {
	parts := libraryMessage.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	problem := parts[2]
	remedy := "Check the indentation, quotes and brackets near this line, and quote values that hold ': ' or start with a symbol."

	switch anchor := unknownAnchor.FindStringSubmatch(problem); {
	case anchor != nil:
		// The name is left out because it is often an unquoted password.
		line = lineAt(text, max(0, bytes.Index(text, []byte("*"+anchor[1]))))
		problem, remedy = "an alias refers to no anchor", "Define the anchor first, or quote a value that starts with '*'."
	case strings.Contains(problem, "exceeded max depth"):
		return tooDeep(name, max(line, 1))
	case strings.Contains(problem, "control characters"):
		line = lineAt(text, max(0, bytes.IndexFunc(text, isControl)))
		remedy = "Remove them, and save the file as UTF-8."
	case strings.Contains(problem, "escape") || strings.Contains(problem, "hexdecimal"):
		remedy = `Put a value that holds backslashes in single quotes, and write '/' for '\/'.`
	case grammarProblem.MatchString(problem):
		line++
	case blockProblem.MatchString(problem):
		line = max(line+1, firstFailingLine(text, err))
	case bytes.HasPrefix(text, []byte("```")):
		remedy = "Remove the Markdown fences (```) around the text."
	case strings.Contains(problem, "tab character") || strings.Contains(problem, "cannot start any token"):
		line = max(line, 1)
		if tab := firstTabIndent(text, line); tab > 0 && (tab == line || strings.Contains(problem, "tab character")) {
			line, problem, remedy = tab, "the line is indented with a tab", "Indent with spaces."
		}
	}
	line = max(1, min(line, lineAt(text, len(bytes.TrimRight(text, "\r\n")))))
	if space := bytes.IndexRune(text, '\u00a0'); space >= 0 && lineAt(text, space) <= line {
		remedy += fmt.Sprintf(" Line %d has a no-break space, which YAML does not take for a space.", lineAt(text, space))
	}
	return fileError(name, "%s:%d: invalid YAML: %s. %s", name, line, problem, remedy).With("line", line)
}

// firstFailingLine bisects for the shortest start of the text that fails as the whole did. It
// returns 0 for a text too long to parse many times.
func firstFailingLine(text []byte, failure error) int {
	if len(text) > 1<<20 {
		return 0
	}
	lines := slices.Collect(bytes.Lines(text))
	return 1 + sort.Search(len(lines), func(last int) bool {
		err := yaml.Unmarshal(bytes.Join(lines[:last+1], nil), new(yaml.Node))
		return err != nil && err.Error() == failure.Error()
	})
}

func isControl(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }

// firstTabIndent returns the first line at or after from that is indented with a tab, or 0.
func firstTabIndent(text []byte, from int) int {
	number := 0
	for line := range bytes.Lines(text) {
		if number++; number >= from && tabIndent.Match(line) {
			return number
		}
	}
	return 0
}

func tooDeep(name string, line int) error {
	return fileError(name, "%s:%d: values are nested deeper than the limit of %d levels. Flatten them.", name, line, MaxDepth)
}

func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }

func fileError(name, format string, args ...any) *fault.Error {
	return fault.New(fault.File, format, args...).With("path", name)
}
