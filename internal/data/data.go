// Package data handles users' own values: facts, vars, parameters and results.
//
// A value is nil, bool, string, json.Number, []any or Map. Numbers stay json.Number so that
// large integers and 2.0 arrive as they were written.
package data

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
)

// Map is an object of user's data.
type Map = map[string]any

// Decode parses exactly one JSON value, keeping numbers whole.
func Decode(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("unexpected text after the JSON value")
	}
	return nil
}

// Encode writes compact JSON, leaving <, > and & as they are.
func Encode(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), nil
}

// DeepMerge lays over on base: maps merge, all else is replaced. It changes neither argument,
// but the result shares their unmerged parts.
func DeepMerge(base, over Map) Map {
	merged := make(Map, len(base)+len(over))
	maps.Copy(merged, base)
	for key, value := range over {
		lower, lowerIsMap := merged[key].(Map)
		upper, upperIsMap := value.(Map)
		if lowerIsMap && upperIsMap {
			value = DeepMerge(lower, upper)
		}
		merged[key] = value
	}
	return merged
}
