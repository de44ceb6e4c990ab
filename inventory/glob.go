package inventory

import (
	"regexp"
	"strings"
)

const globCharacters = "*?[]{}"

// isGlob leaves out uris that have a scheme or a password, where these characters are data.
func isGlob(token string) bool {
	scheme, _ := cutScheme(token)
	return scheme == "" && strings.ContainsAny(token, globCharacters) && withoutPassword(token) == token
}

// compileGlob returns a case-blind matcher. A malformed glob matches nothing. It goes through
// regexp, which takes linear time however braces nest and does not treat '/' as special.
func compileGlob(glob string) func(name string) bool {
	expression, err := regexp.Compile("(?is)^(?:" + globExpression(glob) + ")$")
	if err != nil {
		return func(string) bool { return false }
	}
	// Most names differ within the literal start, which is far cheaper to compare.
	prefix := glob[:max(0, strings.IndexAny(glob, globCharacters+`\`))]
	return func(name string) bool {
		return len(name) >= len(prefix) && strings.EqualFold(name[:len(prefix)], prefix) && expression.MatchString(name)
	}
}

func globExpression(glob string) string {
	var expression strings.Builder
	depth := 0
	for index := 0; index < len(glob); index++ {
		switch char := glob[index]; {
		case char == '*':
			expression.WriteString(".*")
		case char == '?':
			expression.WriteByte('.')
		case char == '[':
			members, _, closed := strings.Cut(glob[index+1:], "]")
			if !closed {
				return "[" // malformed in both languages
			}
			expression.WriteString(classExpression(members))
			index += len(members) + 1
		case char == '{':
			depth++
			expression.WriteString("(?:")
		case char == ',' && depth > 0:
			expression.WriteByte('|')
		case char == '}' && depth > 0:
			depth--
			expression.WriteByte(')')
		default:
			if char == '\\' && index+1 < len(glob) {
				index++
			}
			expression.WriteString(regexp.QuoteMeta(glob[index : index+1]))
		}
	}
	return expression.String()
}

func classExpression(members string) string {
	negation := ""
	if strings.HasPrefix(members, "!") || strings.HasPrefix(members, "^") {
		negation, members = "^", members[1:]
	}
	if members == "" {
		return `[^\s\S]`
	}
	return "[" + negation + regexp.QuoteMeta(members) + "]"
}
