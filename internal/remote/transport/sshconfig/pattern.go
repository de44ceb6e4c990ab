package sshconfig

import "strings"

// Matches reports whether name fits one of the patterns and none that is negated with "!".
func Matches(name string, patterns []string) bool {
	matched := false
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if fits(name, pattern) {
			if negated {
				return false
			}
			matched = true
		}
	}
	return matched
}

// fits knows only "*" and "?". path.Match would misread the brackets of "[host]:port".
func fits(name, pattern string) bool {
	n, p := 0, 0
	afterStar, starEnd := -1, 0
	for n < len(name) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			p++
			afterStar, starEnd = p, n
		case p < len(pattern) && (pattern[p] == '?' || pattern[p] == name[n]):
			n, p = n+1, p+1
		case afterStar >= 0:
			starEnd++
			n, p = starEnd, afterStar
		default:
			return false
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}
