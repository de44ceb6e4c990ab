package project

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/schema"
)

func TestTheManualListsEverySetting(t *testing.T) {
	page, err := os.ReadFile("../../../docs/from-bolt.md")
	require.NoError(t, err)
	var rows strings.Builder
	for line := range strings.Lines(string(page)) {
		if strings.HasPrefix(line, "|") {
			rows.WriteString(line)
		}
	}
	var check func(fields schema.Fields)
	check = func(fields schema.Fields) {
		for name, field := range fields {
			assert.True(t, strings.Contains(rows.String(), "`"+name+"`"), "no table in docs/from-bolt.md has the setting %s", name)
			if idleOptions[name] != unsupportedTransport {
				check(field.Fields)
			}
		}
	}
	check(projectSchema().Fields)
	check(defaultsSchema().Fields)
}
