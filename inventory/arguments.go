package inventory

import (
	"io"
	"strings"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/textfile"
)

// ExpandArguments replaces each "@file" and "-" among the values of --targets with the patterns
// that the file or stdin lists. A relative path is taken from the working directory.
func ExpandArguments(values []string, stdin io.Reader) ([]string, error) {
	patterns := []string{}
	for _, value := range values {
		if value != "-" && !strings.HasPrefix(value, "@") {
			patterns = append(patterns, value)
			continue
		}
		listed, err := readList(value, stdin)
		if err != nil {
			return nil, err
		}
		patterns = append(patterns, listed...)
	}
	return patterns, nil
}

func readList(argument string, stdin io.Reader) ([]string, error) {
	var text []byte
	var err error
	name, isFile := strings.CutPrefix(argument, "@")
	if isFile {
		text, err = textfile.Read(name)
	} else {
		name = "standard input"
		text, err = textfile.ReadStream(name, stdin)
	}
	if err != nil {
		return nil, err
	}
	return splitList(name, string(text))
}

// splitList keeps each line whole, so that HasPassword sees a password that holds a separator.
func splitList(name, text string) ([]string, error) {
	var lines []string
	seen, entries := map[string]bool{}, 0
	for line := range strings.Lines(text) {
		// No target starts with '#', and the words of a comment must not become hosts.
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if comment := strings.Index(strings.ReplaceAll(line, "\t", " "), " #"); comment >= 0 {
			line = strings.TrimSpace(line[:comment])
		}
		for range tokens(line) {
			if entries++; entries > data.MaxValues {
				return nil, fault.New(fault.Limit, "%s holds more than the limit of %d values. Remove the repeats.", name, data.MaxValues)
			}
		}
		if seen[line] {
			continue
		}
		if seen[line] = true; len(seen) > maxTargets {
			return nil, fault.New(fault.Limit, "%s lists more targets than the limit of %d. Split it among several runs.", name, maxTargets)
		}
		lines = append(lines, line)
	}
	return lines, nil
}
