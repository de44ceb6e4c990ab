package data

import "fmt"

// MaxValues is the most list items and map entries, at all depths, that one text may hold. Parsed,
// a tiny value takes a hundred times its own size, so a limit on bytes does not bound memory.
const MaxValues = 2_500_000

// ErrTooManyValues is the refusal of a text past MaxValues.
var ErrTooManyValues = fmt.Errorf("it holds more than the limit of %d values", MaxValues)

// Parse is Decode within MaxValues, for text that Rivet did not write.
func Parse(text []byte, into any) error {
	if err := CheckCount(text); err != nil {
		return err
	}
	return Decode(text, into)
}

// CheckCount returns ErrTooManyValues for JSON past MaxValues, without parsing it.
func CheckCount(text []byte) error {
	count, quoted, opened := 0, false, false
	for i := 0; i < len(text) && len(text) > MaxValues; i++ {
		char := text[i]
		switch {
		case quoted:
			if quoted = char != '"'; char == '\\' {
				i++
			}
		case char > ' ':
			if char == ',' || opened && char != ']' && char != '}' {
				count++
			}
			quoted, opened = char == '"', char == '[' || char == '{'
		}
		if count > MaxValues {
			return ErrTooManyValues
		}
	}
	return nil
}
