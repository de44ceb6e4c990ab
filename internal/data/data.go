// Package data handles users' own values: facts, vars, parameters and results.
//
// A value is nil, bool, string, json.Number, []any or Map. Numbers stay json.Number so that
// large integers and 2.0 arrive as they were written.
package data

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"
)

// Redacted is shown in place of a secret, in Puppet's words.
const Redacted = "Sensitive [value redacted]"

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

// Texts yields every key, string and number in a value, at any depth.
func Texts(value any) iter.Seq[string] {
	return func(yield func(string) bool) { walkTexts(value, yield) }
}

func walkTexts(value any, yield func(string) bool) bool {
	switch value := value.(type) {
	case string:
		return yield(value)
	case json.Number:
		return yield(value.String())
	case []any:
		return !slices.ContainsFunc(value, func(item any) bool { return !walkTexts(item, yield) })
	case Map:
		for key, item := range value {
			if !yield(key) || !walkTexts(item, yield) {
				return false
			}
		}
	}
	return true
}

// Explain says where Decode found text faulty, without quoting it, as it may hold a secret.
func Explain(text string, err error) string {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		before := text[:min(int(syntax.Offset), len(text))]
		return fmt.Sprintf("there is a mistake at line %d, column %d",
			1+strings.Count(before, "\n"), len(before)-strings.LastIndexByte(before, '\n')-1)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return "it ends too early"
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return "it is of type " + mismatch.Value
	}
	return err.Error()
}
