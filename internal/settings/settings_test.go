package settings

import (
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheManualListsEachVariableWithItsDefault(t *testing.T) {
	manual, err := os.ReadFile("../../docs/settings.md")
	require.NoError(t, err)
	// A default is a last cell that holds only code. Other cells explain what happens without one.
	row := regexp.MustCompile("(?m)^\\| `([A-Z_]+)` \\|.*?\\|(?: `([^`]*)` |[^|]*)\\|$")
	listed, known := map[string]string{}, map[string]string{}
	for _, cells := range row.FindAllStringSubmatch(string(manual), -1) {
		if !strings.HasPrefix(cells[1], "TEMPORAL_") {
			listed[cells[1]] = cells[2]
		}
	}
	for _, v := range new(Settings).variables() {
		known[v.name] = v.byDefault
	}
	assert.Equal(t, known, listed)
}

func TestEveryFieldHasAVariable(t *testing.T) {
	read, err := Read(func(name string) string {
		return map[bool]string{true: "http://7", false: "7"}[name == "RIVET_PAGES_URL"]
	})
	require.NoError(t, err)
	for field, value := range reflect.ValueOf(read).Fields() {
		assert.Contains(t, []any{"7", "http://7", 7, int64(7e9)}, plain(reflect.Indirect(value)), field.Name)
	}
}

func plain(value reflect.Value) any {
	if value.Kind() == reflect.Int64 {
		return value.Int()
	}
	return value.Interface()
}

func TestAMalformedVariableIsNamed(t *testing.T) {
	for name, value := range map[string]string{"RIVET_RETENTION": "soon", "RIVET_KEEP_SCHEDULED_RUNS": "0", "RIVET_SERVER_IDLE": "0s"} {
		read, err := Read(func(asked string) string { return map[string]string{name: value}[asked] })
		require.ErrorContains(t, err, name+": ")
		assert.Equal(t, Defaults(), read)
	}
}
