package puppettype

import (
	"fmt"
	"regexp"
	"strings"
)

// maxNesting is far beyond any real type, and keeps the parser's stack small.
const maxNesting = 64

type form int

const (
	formType    form = iota // Name or Name[items]
	formString              // quoted, or a bare word
	formKeyword             // default, true, false or undef
	formNumber
	formRegexp
	formHash // items alternate between key and value
	formList
)

// expression is a type, or an argument of one, as it was written.
type expression struct {
	form  form
	text  string
	items []expression
}

func (e expression) is(keyword string) bool { return e.form == formKeyword && e.text == keyword }

var (
	blankToken  = regexp.MustCompile(`^(?:\s|#[^\n]*|/\*(?s:.*?)\*/)+`)
	nameToken   = regexp.MustCompile(`^(?:::)?[A-Z]\w*(?:::[A-Z]\w*)*`)
	wordToken   = regexp.MustCompile(`^[a-z_](?:[\w-]*\w)?(?:::[a-z_]\w*)*`)
	numberToken = regexp.MustCompile(`^-?(?:0[xX][[:xdigit:]]+|\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)`)
	stringToken = regexp.MustCompile(`^(?s:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")`)
	regexpToken = regexp.MustCompile(`^(?s:/(?:[^/\\]|\\.)*/)`)
)

// scanner reads the part of Puppet's language that types are written in.
type scanner struct {
	rest  string
	depth int
}

func (s *scanner) skipBlanks() { s.rest = s.rest[len(blankToken.FindString(s.rest)):] }

func (s *scanner) token(pattern *regexp.Regexp) string {
	s.skipBlanks()
	text := pattern.FindString(s.rest)
	s.rest = s.rest[len(text):]
	return text
}

func (s *scanner) take(symbol string) (found bool) {
	s.skipBlanks()
	s.rest, found = strings.CutPrefix(s.rest, symbol)
	return found
}

func (s *scanner) expected(what string) error {
	if s.rest == "" {
		return fmt.Errorf("expected %s at the end", what)
	}
	return fmt.Errorf("expected %s before %.20q", what, s.rest)
}

// whole reads one expression that must be all that is left.
func (s *scanner) whole() (expression, error) {
	parsed, err := s.expression()
	if s.skipBlanks(); err == nil && s.rest != "" {
		err = s.expected("nothing more")
	}
	return parsed, err
}

func (s *scanner) expression() (expression, error) {
	if name := s.token(nameToken); name != "" {
		named := expression{form: formType, text: strings.TrimPrefix(name, "::")}
		if s.take("[") {
			return s.items(named, "]")
		}
		return named, nil
	}
	if s.take("{") {
		return s.items(expression{form: formHash}, "}")
	}
	if s.take("[") {
		return s.items(expression{form: formList}, "]")
	}
	return s.literal()
}

func (s *scanner) literal() (expression, error) {
	if word := s.token(wordToken); word != "" {
		if word == "default" || word == "true" || word == "false" || word == "undef" {
			return expression{form: formKeyword, text: word}, nil
		}
		return expression{form: formString, text: word}, nil
	}
	if number := s.token(numberToken); number != "" {
		return expression{form: formNumber, text: number}, nil
	}
	if quoted := s.token(stringToken); quoted != "" {
		return expression{form: formString, text: unquote(quoted)}, nil
	}
	if slashed := s.token(regexpToken); slashed != "" {
		return expression{form: formRegexp, text: slashed[1 : len(slashed)-1]}, nil
	}
	return expression{}, s.expected("a type or a value")
}

// items fills a bracketed expression. A trailing comma is allowed.
func (s *scanner) items(parent expression, closer string) (expression, error) {
	if s.depth++; s.depth > maxNesting {
		return parent, fmt.Errorf("it is nested more than %d levels deep", maxNesting)
	}
	defer func() { s.depth-- }()
	for {
		awaitingValue := parent.form == formHash && len(parent.items)%2 == 1
		if !awaitingValue && s.take(closer) {
			return parent, nil
		}
		item, err := s.expression()
		if err != nil {
			return parent, err
		}
		parent.items = append(parent.items, item)
		if parent.form == formHash && !awaitingValue {
			if !s.take("=>") {
				return parent, s.expected("'=>'")
			}
		} else if !s.take(",") && !strings.HasPrefix(s.rest, closer) {
			return parent, s.expected("',' or '" + closer + "'")
		}
	}
}

func unquote(quoted string) string {
	escapes := []string{`\\`, `\`, `\'`, `'`}
	if quoted[0] == '"' {
		escapes = append(escapes, `\"`, `"`, `\n`, "\n", `\r`, "\r", `\t`, "\t", `\s`, " ", `\$`, "$")
	}
	return strings.NewReplacer(escapes...).Replace(quoted[1 : len(quoted)-1])
}
