package yamlfile

import (
	"bytes"
	"cmp"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/rivet/rivet/internal/textfile"
)

// Scalar writes a name, in quotes if it would otherwise be read as a boolean, a number or null.
func Scalar(name string) string {
	if plainScalar(name) != name {
		return strconv.Quote(name)
	}
	return name
}

// Append adds a name to the list under a top-level key. It edits the text, since writing the values
// out would lose its comments and layout. An edit is taken only if it reads back as the same
// settings with one more item.
func Append(raw []byte, key, name string) (edited []byte, placed bool) {
	document, err := Parse("", raw, nil)
	if err != nil {
		return nil, false
	}
	settings, err := document.Map()
	if err != nil {
		return nil, false
	}
	wanted := maps.Clone(settings)
	listed, _ := wanted[key].([]any)
	wanted[key] = append(slices.Clone(listed), name)

	text := string(textfile.Decode(raw))
	ways := withNewKey
	if _, hasKey := settings[key]; hasKey {
		ways = withNewItem
	}
	for _, e := range ways(text, key, name, cmp.Or(lineEnd.FindString(text), "\n")) {
		edited = []byte(text[:e.from] + e.words + text[e.to:])
		if document, err := Parse("", edited, nil); err == nil && reflect.DeepEqual(document.Value, wanted) {
			edited, err = encodingOf(raw).NewEncoder().Bytes(edited)
			return edited, err == nil
		}
	}
	return nil, false
}

func encodingOf(raw []byte) encoding.Encoding {
	for mark, named := range map[string]encoding.Encoding{
		"\xef\xbb\xbf": unicode.UTF8BOM,
		"\xff\xfe":     unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"\xfe\xff":     unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		if bytes.HasPrefix(raw, []byte(mark)) {
			return named
		}
	}
	return encoding.Nop
}

// maxEdits bounds each kind of edit, since every one is parsed.
const maxEdits = 2000

var (
	lineEnd     = regexp.MustCompile(`\r\n|\r|\n`)
	bracketed   = regexp.MustCompile(`\A(?:\s|#[^\r\n]*)*\[`)
	wordEnd     = regexp.MustCompile(`[^\s,][\s,\]]`)
	listItem    = regexp.MustCompile(`[\r\n]( *- +)`)
	contentLine = regexp.MustCompile(`(?:\A|[\r\n])[ \t]*[^#\s][^\r\n]*`)
)

// edit puts words in the place of text[from:to].
type edit struct {
	from, to int
	words    string
}

func insert(at int, words string) edit { return edit{at, at, words} }

// withNewItem lists the ways in which the name might join the list, the tidiest first.
func withNewItem(text, list, name, newline string) (ways []edit) {
	// This takes the key's indent, its value if that is an empty one, and any comment.
	listKey := regexp.MustCompile(`(?:\A|[\r\n{,])([ \t]*)["']?` + list + `["']?[ \t]*:((?:[ \t]+(?:\[[ \t]*\]|~|null))?)(?:[ \t]+#[^\r\n]*)?`)
	for _, key := range listKey.FindAllStringSubmatchIndex(text, -1) {
		indent, value, afterEmpty, end := text[key[2]:key[3]], key[4], key[5], key[1]
		// An empty value becomes a list, and keeps its comment.
		ways = append(ways, edit{value, end, text[afterEmpty:end] + newline + indent + "  - " + Scalar(name)})
		if rest := text[value:]; bracketed.MatchString(rest) {
			item := Scalar(name)
			if strings.Contains(text[key[0]:value], `"`) { // The file may be JSON.
				item = strconv.Quote(name)
			}
			ways = append(ways, insert(value+strings.Index(rest, "[")+1, item))
			for _, word := range wordEnd.FindAllStringIndex(rest, maxEdits) {
				ways = append(ways, insert(value+word[1]-1, ", "+item))
			}
		} else if item := listItem.FindStringSubmatch(rest); item != nil {
			for _, line := range contentLine.FindAllStringIndex(rest, maxEdits) {
				ways = append(ways, insert(value+line[1], newline+item[1]+Scalar(name)))
			}
		}
	}
	return ways
}

// withNewKey tries the end of the file, then that of its first document, then the inside of its braces.
func withNewKey(text, key, name, newline string) (ways []edit) {
	list := key + ":" + newline + "  - " + Scalar(name)
	if text == "" || strings.HasSuffix(text, newline) {
		ways = append(ways, insert(len(text), list+newline))
	}
	ways = append(ways, insert(len(text), newline+list+newline))
	for _, line := range slices.Backward(contentLine.FindAllStringIndex(text, maxEdits)) {
		ways = append(ways, insert(line[1], newline+list))
	}
	return append(ways, insert(strings.Index(text, "{")+1, strconv.Quote(key)+": ["+strconv.Quote(name)+"], "))
}
