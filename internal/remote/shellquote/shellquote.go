// Package shellquote is the one place where text is made safe for a POSIX shell.
package shellquote

import (
	"regexp"
	"slices"
	"strings"
)

var (
	plain = regexp.MustCompile(`^[A-Za-z0-9_./:@%+,-]+$`)
	name  = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// IsName reports whether a shell can have a variable of this name.
func IsName(text string) bool { return name.MatchString(text) }

// Word quotes text as a single word.
func Word(text string) string {
	if plain.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Join quotes each word and separates them with spaces.
func Join(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Word(word)
	}
	return strings.Join(quoted, " ")
}

var outsideQuotes = strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`, `!`, `'\!'`)

// ForLogin is Join for a login shell of any family: within quotes, fish reads backslashes and csh
// reads exclamation marks.
func ForLogin(words ...string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !plain.MatchString(word) {
			quoted[i] = "'" + outsideQuotes.Replace(word) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
