package frozen

import (
	"encoding/json"
	"reflect"
	"slices"
	"time"
)

var samples = map[reflect.Type]any{
	reflect.TypeFor[time.Time]():       time.Date(2001, 2, 3, 4, 5, 6, 0, time.UTC),
	reflect.TypeFor[json.RawMessage](): json.RawMessage(`{"any":1}`),
	reflect.TypeFor[json.Number]():     json.Number("7"),
	reflect.TypeFor[any]():             "any",
}

// filled returns a value with nothing left at zero, but for a type that lies within itself.
func filled(kind reflect.Type, name string, within []reflect.Type) reflect.Value {
	value := reflect.New(kind).Elem()
	if slices.Contains(within, kind) {
		return value
	}
	within = append(within, kind)
	switch sample, isKnown := samples[kind]; {
	case isKnown:
		value.Set(reflect.ValueOf(sample))
	case value.CanInt():
		value.SetInt(7)
	case value.CanUint():
		value.SetUint(7)
	case value.CanFloat():
		value.SetFloat(7.5)
	case kind.Kind() == reflect.Bool:
		value.SetBool(true)
	case kind.Kind() == reflect.String:
		value.SetString(name)
	case kind.Kind() == reflect.Pointer:
		value.Set(filled(kind.Elem(), name, within).Addr())
	case kind.Kind() == reflect.Slice:
		value.Set(reflect.Append(value, filled(kind.Elem(), name, within)))
	case kind.Kind() == reflect.Map:
		value.Set(reflect.MakeMap(kind))
		value.SetMapIndex(filled(kind.Key(), "key", within), filled(kind.Elem(), name, within))
	case kind.Kind() == reflect.Struct:
		fillFields(value, within)
	}
	return value
}

func fillFields(value reflect.Value, within []reflect.Type) {
	for field, part := range value.Fields() {
		if field.IsExported() {
			part.Set(filled(field.Type, field.Name, within))
		} else if field.Anonymous && part.Kind() == reflect.Struct {
			fillFields(part, within)
		}
	}
}
