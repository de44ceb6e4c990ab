package install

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

	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/textfile"
)

// projectFile is a bolt-project.yaml as it was read.
type projectFile struct {
	path     string
	raw      []byte
	settings data.Map
	specs    []spec
}

func readProjectFile(path string) (file projectFile, err error) {
	if !exists(path) {
		return file, fault.New("bolt/missing-project-config-error", "There is no %s to install modules for. "+
			"Change to a project's directory, or make one with `starter project init`.", path)
	}
	file.path = path
	if file.raw, err = textfile.ReadBytes(path); err != nil {
		return file, err
	}
	document, err := yamlfile.Parse(path, file.raw, nil)
	if err != nil {
		return file, err
	}
	if file.settings, err = document.Map(); err != nil {
		return file, err
	}
	file.specs, err = readSpecs(file.settings["modules"], document.Root().Key("modules"))
	return file, err
}

// withModule adds a module to the text, since writing the values out would lose its comments and
// layout. An edit is taken only if it reads back as the same settings with one more module.
func (f projectFile) withModule(name string) ([]byte, error) {
	wanted := maps.Clone(f.settings)
	listed, _ := wanted["modules"].([]any)
	wanted["modules"] = append(slices.Clone(listed), name)

	text := string(textfile.Decode(f.raw))
	_, hasKey := f.settings["modules"]
	ways := withNewKey
	if hasKey {
		ways = withNewItem
	}
	for _, e := range ways(text, name, cmp.Or(lineEnd.FindString(text), "\n")) {
		edited := []byte(text[:e.from] + e.words + text[e.to:])
		if document, err := yamlfile.Parse(f.path, edited, nil); err == nil && reflect.DeepEqual(document.Value, wanted) {
			return encodingOf(f.raw).NewEncoder().Bytes(edited)
		}
	}
	return nil, fault.New(fault.File, "Could not find where %s belongs in %s. Add it to `modules` by hand, and run `starter module install --force`.", name, f.path)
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
	lineEnd = regexp.MustCompile(`\r\n|\r|\n`)
	// modulesKey takes the key's indent, its value if that is an empty one, and any comment.
	modulesKey  = regexp.MustCompile(`(?:\A|[\r\n{,])([ \t]*)["']?modules["']?[ \t]*:((?:[ \t]+(?:\[[ \t]*\]|~|null))?)(?:[ \t]+#[^\r\n]*)?`)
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

// withNewItem lists the ways in which the module might join the list, the tidiest first.
func withNewItem(text, name, newline string) (ways []edit) {
	for _, key := range modulesKey.FindAllStringSubmatchIndex(text, -1) {
		indent, value, afterEmpty, end := text[key[2]:key[3]], key[4], key[5], key[1]
		// An empty value becomes a list, and keeps its comment.
		ways = append(ways, edit{value, end, text[afterEmpty:end] + newline + indent + "  - " + name})
		if rest := text[value:]; bracketed.MatchString(rest) {
			item := name
			if strings.Contains(text[key[0]:value], `"`) { // The file may be JSON.
				item = strconv.Quote(name)
			}
			ways = append(ways, insert(value+strings.Index(rest, "[")+1, item))
			for _, word := range wordEnd.FindAllStringIndex(rest, maxEdits) {
				ways = append(ways, insert(value+word[1]-1, ", "+item))
			}
		} else if item := listItem.FindStringSubmatch(rest); item != nil {
			for _, line := range contentLine.FindAllStringIndex(rest, maxEdits) {
				ways = append(ways, insert(value+line[1], newline+item[1]+name))
			}
		}
	}
	return ways
}

// withNewKey tries the end of the file, then that of its first document, then the inside of its braces.
func withNewKey(text, name, newline string) (ways []edit) {
	list := "modules:" + newline + "  - " + name
	if text == "" || strings.HasSuffix(text, newline) {
		ways = append(ways, insert(len(text), list+newline))
	}
	ways = append(ways, insert(len(text), newline+list+newline))
	for _, line := range slices.Backward(contentLine.FindAllStringIndex(text, maxEdits)) {
		ways = append(ways, insert(line[1], newline+list))
	}
	return append(ways, insert(strings.Index(text, "{")+1, `"modules": [`+strconv.Quote(name)+"], "))
}
