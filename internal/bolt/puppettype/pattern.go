package puppettype

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// matchTimeout stops a pattern that backtracks without end.
const matchTimeout = 2 * time.Second

// Regexp is a regular expression in Ruby's syntax.
type Regexp struct{ compiled *regexp2.Regexp }

// CompileRegexp reads Ruby's syntax, in which ^ and $ always match at line ends.
func CompileRegexp(source string) (*Regexp, error) {
	compiled, err := regexp2.Compile(fromRuby(source), regexp2.RE2|regexp2.Multiline)
	if err != nil {
		return nil, err
	}
	compiled.MatchTimeout = matchTimeout
	return &Regexp{compiled}, nil
}

// Match reports whether the expression matches anywhere in the text.
func (r *Regexp) Match(text string) (bool, error) {
	matched, err := r.compiled.MatchString(text)
	if err != nil { // the library's error quotes the text, which may be a secret
		return false, errors.New("the pattern backtracks too much to be checked")
	}
	return matched, nil
}

var rubyToken = regexp.MustCompile(`(?s)\\.|\[:\^?[a-z]+:\]|\{,\d+\}|\(\?[imx]*-?[imx]*[:)]|.`)

// fromRuby rewrites what Ruby spells differently: \h, \Z, {,n}, nested classes and the m flag.
func fromRuby(source string) string {
	classDepth := 0
	return rubyToken.ReplaceAllStringFunc(source, func(token string) string {
		inClass := classDepth > 0
		switch {
		case token == `\h` && inClass:
			return "[:xdigit:]"
		case token == `\H` && inClass:
			return "[:^xdigit:]"
		case token == `\h`:
			return "[[:xdigit:]]"
		case token == `\H`:
			return "[^[:xdigit:]]"
		case token == `\Z` && !inClass:
			return `(?=\n?\z)`
		case inClass && unicodeClass(token) != "":
			return unicodeClass(token)
		case token == "[":
			if classDepth++; inClass {
				return ""
			}
		case token == "]" && inClass:
			if classDepth--; classDepth > 0 {
				return ""
			}
		case strings.HasPrefix(token, "{,") && !inClass:
			return "{0" + token[1:]
		case strings.HasPrefix(token, "(?") && !inClass:
			return strings.ReplaceAll(token, "m", "s")
		}
		return token
	})
}

// unicodeClass spells the POSIX classes that Ruby extends beyond ASCII.
func unicodeClass(token string) string {
	switch token {
	case "[:alpha:]":
		return `\p{L}`
	case "[:alnum:]":
		return `\p{L}\p{Nd}`
	case "[:upper:]":
		return `\p{Lu}`
	case "[:lower:]":
		return `\p{Ll}`
	}
	return ""
}

func pattern(arguments []expression) (checker, error) {
	if len(arguments) == 0 {
		return ofKind(kindString), nil
	}
	alternatives := make([]checker, len(arguments))
	for i, argument := range arguments {
		var err error
		if alternatives[i], err = matcher(argument); err != nil {
			return nil, err
		}
	}
	return anyOf(alternatives), nil
}

func matcher(argument expression) (checker, error) {
	if argument.form == formType && (argument.text == "Regexp" || argument.text == "Pattern") {
		return pattern(argument.items)
	}
	if argument.form != formRegexp && argument.form != formString {
		return nil, errors.New("each argument must be a regular expression")
	}
	compiled, err := CompileRegexp(argument.text)
	if err != nil {
		return nil, fmt.Errorf("the regular expression is not valid: %w", err)
	}
	return refine(ofKind(kindString), func(value string) error {
		matched, err := compiled.Match(value)
		if err != nil {
			return unusableError{err}
		}
		if !matched {
			return errors.New("it does not match the pattern")
		}
		return nil
	}), nil
}
