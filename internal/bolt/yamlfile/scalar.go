package yamlfile

import (
	"encoding/json"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// maxNumberLength keeps a long run of digits as text: converting one takes quadratic time.
const maxNumberLength = 1000

var (
	integerForm = regexp.MustCompile(`^[-+]?(0b[01_,]+|0x[[:xdigit:]_,]+|0[0-7_,]*|[1-9]([_,]?\d)*)$`)
	floatForm   = regexp.MustCompile(`^[-+]?(\d[\d_,]*\.\d*|\.\d+)([eE][-+]\d+)?$`)
	clockForm   = regexp.MustCompile(`^[-+]?\d[\d_]{0,9}(:[0-5]?\d){1,2}(\.\d*)?$`)
	separators  = strings.NewReplacer("_", "", ",", "")
)

// plainScalar gives an unquoted scalar the type that Ruby gives it. What JSON cannot hold (dates,
// symbols, infinities) stays text.
func plainScalar(text string) any {
	if len(text) <= len("false") {
		switch strings.ToLower(text) {
		case "", "~", "null":
			return nil
		case "yes", "true", "on":
			return true
		case "no", "false", "off":
			return false
		}
	}
	if !strings.ContainsAny(text[:1], "+-.0123456789") || len(text) > maxNumberLength || strings.Count(text, ".") > 1 {
		return text
	}
	switch {
	case integerForm.MatchString(text):
		if number, ok := new(big.Int).SetString(separators.Replace(text), 0); ok {
			return json.Number(number.String())
		}
	case floatForm.MatchString(text):
		return float(text)
	case clockForm.MatchString(text):
		return seconds(text)
	}
	return text
}

func float(text string) any {
	number, err := strconv.ParseFloat(separators.Replace(text), 64)
	if err != nil {
		return text
	}
	return floatNumber(number)
}

// floatNumber keeps the decimal point, which tells Puppet that 2.0 is not an Integer.
func floatNumber(number float64) json.Number {
	text := strconv.FormatFloat(number, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return json.Number(text)
}

// seconds reads YAML 1.1's base 60, which Ruby takes as hours:minutes[:seconds].
func seconds(text string) json.Number {
	total, unit := 0.0, 3600.0
	for part := range strings.SplitSeq(separators.Replace(text), ":") {
		count, _ := strconv.ParseFloat(part, 64) // clockForm admits only numbers
		total += count * unit
		unit /= 60
	}
	if strings.Contains(text, ".") {
		return floatNumber(total)
	}
	return json.Number(strconv.FormatInt(int64(total), 10))
}
