package schema

import (
	"encoding/json"
	"strconv"

	"github.com/rivet/rivet/internal/data"
)

// Get returns a checked setting, or the zero value if it is unset.
func Get[T string | bool | data.Map | []any](settings data.Map, key string) T {
	value, _ := settings[key].(T)
	return value
}

// GetInt returns a checked Integer, or 0 if it is unset.
func GetInt(settings data.Map, key string) int {
	text, _ := settings[key].(json.Number)
	number, _ := strconv.Atoi(text.String())
	return number
}

// GetStrings returns a checked list of text, or nil if it is unset. A lone string is a list of one.
func GetStrings(settings data.Map, key string) []string {
	switch value := settings[key].(type) {
	case string:
		return []string{value}
	case []any:
		list := make([]string, 0, len(value))
		for _, item := range value {
			if text, isText := item.(string); isText {
				list = append(list, text)
			}
		}
		return list
	}
	return nil
}
