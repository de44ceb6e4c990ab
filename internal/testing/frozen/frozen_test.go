package frozen

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyGrowthIsAllowed(t *testing.T) {
	type (
		holder[T any] struct{ List []*T }
		released      struct{ A, B int }
		grown         struct{ A, B, C int }
		renamed       struct{ A, C int }
		dropped       struct{ A int }
		retyped       struct{ A, B string }
	)
	for name, c := range map[string]struct {
		kind  reflect.Type
		lost  string
		added []string
	}{
		"unchanged": {reflect.TypeFor[holder[released]](), "", nil},
		"grown":     {reflect.TypeFor[holder[grown]](), "", []string{"pin.List.C"}},
		"renamed":   {reflect.TypeFor[holder[renamed]](), "pin.List[].B", []string{"pin.List.C"}},
		"dropped":   {reflect.TypeFor[holder[dropped]](), "pin.List[].B", nil},
		"retyped":   {reflect.TypeFor[holder[retyped]](), "cannot unmarshal number", nil},
	} {
		t.Run(name, func(t *testing.T) {
			golden, today := map[string]any{}, Pins{"pin": c.kind}
			grow(golden, Pins{"pin": reflect.TypeFor[holder[released]]()})
			assert.Equal(t, c.added, grow(golden, today))
			assert.Empty(t, grow(golden, today))
			if paths := lost(golden, today); c.lost == "" {
				assert.Empty(t, paths)
			} else {
				require.Len(t, paths, 1, "freezing again does not hide it")
				assert.Contains(t, paths[0], c.lost)
			}
			assert.Equal(t, []string{"pin"}, lost(golden, Pins{}))
		})
	}
}
