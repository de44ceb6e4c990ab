package render

import "regexp"

var suggestion = regexp.MustCompile("(?m)(^ *|[`'(]|[:;] )starter ([a-z-])")

// Hint makes the commands that one of Rivet's own sentences suggests start with the name by which
// the program was called. An empty name stands for starter.
func Hint(text, program string) string {
	if program == "" {
		return text
	}
	return suggestion.ReplaceAllString(text, "${1}"+program+" $2")
}
