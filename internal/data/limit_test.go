package data

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheLimitOnValues(t *testing.T) {
	zeros := strings.Repeat("0,", MaxValues-3)
	assert.NoError(t, CheckCount([]byte(`{"a":[`+zeros+`[ ],"\",[,"]}`)))
	assert.ErrorIs(t, Parse([]byte(`{"a":[`+zeros+`[0],"\\"]}`), new(any)), ErrTooManyValues)
	assert.NoError(t, CheckCount([]byte(`"`+zeros+`,,,,"`)), "commas in a string are text")
}
