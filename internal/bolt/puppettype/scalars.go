package puppettype

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/rivet/rivet/internal/data"
)

// kind is a value's own type, worded for a message.
type kind string

const (
	kindUndef   kind = "null"
	kindBoolean kind = "a Boolean"
	kindInteger kind = "an Integer"
	kindFloat   kind = "a Float"
	kindString  kind = "a String"
	kindArray   kind = "an Array"
	kindHash    kind = "a Hash"
	kindOther   kind = "something that is not plain data"
)

func kindOf(value any) kind {
	switch value := value.(type) {
	case nil:
		return kindUndef
	case bool:
		return kindBoolean
	case json.Number:
		if strings.ContainsAny(string(value), ".eE") {
			return kindFloat
		}
		return kindInteger
	case string:
		return kindString
	case []any:
		return kindArray
	case data.Map:
		return kindHash
	}
	return kindOther
}

func anything(any, []string) error { return nil }

func ofKind(kinds ...kind) checker {
	return func(value any, _ []string) error {
		if found := kindOf(value); !slices.Contains(kinds, found) {
			return fmt.Errorf("it is %s", found)
		}
		return nil
	}
}

// refine applies a further test to values that passed a check.
func refine[T any](check checker, test func(T) error) checker {
	return func(value any, entered []string) error {
		if err := check(value, entered); err != nil {
			return err
		}
		typed, _ := value.(T) // check has established the kind
		return test(typed)
	}
}

func plain(check checker) builder {
	return func(arguments []expression) (checker, error) {
		if len(arguments) > 0 {
			return nil, errors.New("it takes no arguments")
		}
		return check, nil
	}
}

func boolean(arguments []expression) (checker, error) {
	if len(arguments) == 0 {
		return ofKind(kindBoolean), nil
	}
	if len(arguments) > 1 || !arguments[0].is("true") && !arguments[0].is("false") {
		return nil, errors.New("its argument must be true or false")
	}
	return refine(ofKind(kindBoolean), func(value bool) error {
		if value != arguments[0].is("true") {
			return errors.New("it is the other Boolean")
		}
		return nil
	}), nil
}

// bounds is a minimum and a maximum, either of which may be absent.
type bounds [2]*big.Float

// precision keeps 64-bit integers exact, which float64 would not.
const precision = 256

func parseBounds(arguments []expression) (bounds, error) {
	var limits bounds
	if len(arguments) > len(limits) {
		return limits, errors.New("it takes at most a minimum and a maximum")
	}
	for i, argument := range arguments {
		if argument.is("default") {
			continue
		}
		text := argument.text
		if whole, err := strconv.ParseInt(text, 0, 64); err == nil { // octal and hexadecimal too
			text = strconv.FormatInt(whole, 10)
		}
		var err error
		if limits[i], _, err = big.ParseFloat(text, 10, precision, big.ToNearestEven); err != nil || argument.form != formNumber {
			return limits, errors.New("a bound must be a number or default")
		}
	}
	if limits[0] != nil && limits[1] != nil && limits[0].Cmp(limits[1]) > 0 {
		return limits, errors.New("the minimum is above the maximum")
	}
	return limits, nil
}

func (b bounds) check(subject string, value *big.Float) error {
	if b[0] != nil && value.Cmp(b[0]) < 0 {
		return fmt.Errorf("%s is below the minimum", subject)
	}
	if b[1] != nil && value.Cmp(b[1]) > 0 {
		return fmt.Errorf("%s is above the maximum", subject)
	}
	return nil
}

func number(kinds ...kind) builder {
	return func(arguments []expression) (checker, error) {
		limits, err := parseBounds(arguments)
		return refine(ofKind(kinds...), func(value json.Number) error {
			parsed, _, err := big.ParseFloat(string(value), 10, precision, big.ToNearestEven)
			if err != nil {
				return errors.New("it is too large a number")
			}
			return limits.check("it", parsed)
		}), err
	}
}

func sized(kinds ...kind) builder {
	return func(arguments []expression) (checker, error) {
		if len(arguments) == 1 && arguments[0].form == formType && arguments[0].text == "Integer" {
			arguments = arguments[0].items // String[Integer[1, 5]]
		}
		limits, err := parseBounds(arguments)
		return refine(ofKind(kinds...), func(value any) error {
			return limits.check("its length", big.NewFloat(float64(length(value))))
		}), err
	}
}

func length(value any) int {
	switch value := value.(type) {
	case string:
		return utf8.RuneCountInString(value)
	case []any:
		return len(value)
	case data.Map:
		return len(value)
	}
	return 0
}

func enum(arguments []expression) (checker, error) {
	equal := func(a, b string) bool { return a == b }
	if last := len(arguments) - 1; last > 0 && (arguments[last].is("true") || arguments[last].is("false")) {
		if arguments[last].is("true") {
			equal = strings.EqualFold
		}
		arguments = arguments[:last]
	}
	if slices.ContainsFunc(arguments, func(e expression) bool { return e.form != formString }) {
		return nil, errors.New("each choice must be a string; put it in quotes")
	}
	return refine(ofKind(kindString), func(value string) error {
		if len(arguments) > 0 && !slices.ContainsFunc(arguments, func(e expression) bool { return equal(e.text, value) }) {
			return errors.New("it is not one of the choices")
		}
		return nil
	}), nil
}
