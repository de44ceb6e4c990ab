package yamlfile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rivet/rivet/internal/bolt/yamlfile"
)

func TestAppendKeepsTheRestOfTheText(t *testing.T) {
	for before, after := range map[string]string{
		"name: a # ours":                                  "name: a # ours\nlist:\n  - new\n",
		"list: [] # none yet\nname: a\n":                  "list: # none yet\n  - new\nname: a\n",
		"list:\nname: a\n":                                "list:\n  - new\nname: a\n",
		"list:\n- x # why\n- git: u\n  ref: r\n\n# End\n": "list:\n- x # why\n- git: u\n  ref: r\n- new\n\n# End\n",
		"other:\n  list: [y]\nlist: [x, 'y z']\n":         "other:\n  list: [y]\nlist: [x, 'y z', new]\n",
		"\ufeff---\r\nlist:\r\n    - x\r\n":               "\ufeff---\r\nlist:\r\n    - x\r\n    - new\r\n",
		"name: a\n...\n":                                  "name: a\nlist:\n  - new\n...\n",
		`{"list": ["x"]}`:                                 `{"list": ["x", "new"]}`,
	} {
		edited, _ := yamlfile.Append([]byte(before), "list", "new")
		assert.Equal(t, after, string(edited))
	}
	_, placed := yamlfile.Append([]byte("shared: &both [x]\nlist: *both\n"), "list", "new")
	assert.False(t, placed, "it would change another setting")
}
