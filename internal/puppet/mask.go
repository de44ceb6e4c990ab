package puppet

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rivet/rivet/internal/data"
)

const (
	masked = "[redacted]"
	// Hiding a shorter secret would garble the words around it, and give it away by doing so.
	minSecret = 4
)

// mask hides decrypted values that a manifest did not mark Sensitive, in what Puppet says.
type mask struct{ forms []string }

func newMask(secrets []string) mask {
	quoted := strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	var forms []string
	for _, secret := range secrets {
		// Diffs and an exec's output come a line at a time.
		for line := range strings.Lines(secret) {
			if line = strings.TrimSpace(line); utf8.RuneCountInString(line) < minSecret {
				continue
			}
			inJSON, _ := data.Encode(line) // Any string can be encoded.
			// Puppet quotes values in its messages, and makes a tag of a title in lower case.
			forms = append(forms, line, quoted.Replace(line), string(inJSON[1:len(inJSON)-1]), strings.ToLower(line))
		}
	}
	slices.Sort(forms)
	return mask{slices.Compact(forms)}
}

// text finds every secret before it replaces any, so that nothing is left of two that overlap.
func (m mask) text(plain string) string {
	var spans [][2]int
	for _, form := range m.forms {
		for from := 0; ; {
			at := strings.Index(plain[from:], form)
			if at < 0 {
				break
			}
			from += at + len(form)
			spans = append(spans, [2]int{from - len(form), from})
		}
	}
	if spans == nil {
		return plain
	}
	slices.SortFunc(spans, func(a, b [2]int) int { return cmp.Compare(a[0], b[0]) })
	var out strings.Builder
	done := 0
	for _, span := range spans {
		if span[0] >= done {
			out.WriteString(plain[done:span[0]] + masked)
		}
		done = max(done, span[1])
	}
	return out.String() + plain[done:]
}

// diff also hides the lines that a secret replaces, as they tend to hold the one before it.
func (m mask) diff(plain string) string {
	lines, inHunks := strings.Split(plain, "\n"), false
	var removed []int
	for i, line := range lines {
		lines[i] = m.text(line)
		if inHunks && line != "" {
			lines[i] = line[:1] + m.text(line[1:]) // The sign is no part of a secret.
		}
		inHunks = inHunks || strings.HasPrefix(line, "@@")
		switch {
		case inHunks && strings.HasPrefix(line, "-"):
			removed = append(removed, i)
		case strings.HasPrefix(line, "+") && lines[i] != line:
			for _, old := range removed {
				lines[old] = "-" + masked
			}
			removed = nil
		case !strings.HasPrefix(line, "+") && !strings.HasPrefix(line, `\`):
			removed = nil
		}
	}
	return strings.Join(lines, "\n")
}

// puppetsOwn are the fields of a report that never hold a manifest's values. A secret that happens
// to be a word such as "failed" must not change what the report means.
var puppetsOwn = []string{"status", "level", "time", "metrics", "resource_type", "property", "name", "puppet_version"}

// report masks a report, or any part of one, in place.
func (m mask) report(part any) any {
	switch part := part.(type) {
	case string:
		if strings.HasPrefix(part, diffStart) {
			return m.diff(part)
		}
		return m.text(part)
	case []any:
		for i, item := range part {
			part[i] = m.report(item)
		}
	case data.Map:
		for field, item := range part {
			if resources, ok := item.(data.Map); ok && field == "resource_statuses" {
				part[field] = m.resources(resources)
			} else if !slices.Contains(puppetsOwn, field) {
				part[field] = m.report(item)
			}
		}
	}
	return part
}

// resources keeps apart those whose titles differ only in a secret.
func (m mask) resources(byName data.Map) data.Map {
	renamed := make(data.Map, len(byName))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		key := m.text(name)
		for renamed[key] != nil {
			key += "'"
		}
		renamed[key] = m.report(byName[name])
	}
	return renamed
}

// logs masks them in place.
func (m mask) logs(logs []Log) []Log {
	for i, log := range logs {
		logs[i].Message = m.text(log.Message)
	}
	return logs
}
