package puppet

import (
	"strings"
	"unicode/utf8"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/textfile"
)

// Manifest is Puppet code to apply. Its JSON is what ruby/manifests.rb reads.
type Manifest struct {
	// Name is the file to name in messages; it is empty for code from the command line.
	Name string `json:"file,omitempty"`
	Code string `json:"code"`
	// Line and Column, if set, say that Code is a plan, and which of its apply blocks is meant.
	Line   int `json:"line,omitempty"`
	Column int `json:"column,omitempty"`
	// Scope is nil outside a run.
	Scope *Scope `json:"-"`
}

// encode undoes what editors add. Puppet refuses a byte-order mark, and would copy the carriage
// returns of a heredoc into the files that it manages.
func (m Manifest) encode() ([]byte, error) {
	code := textfile.Decode([]byte(m.Code))
	if !utf8.Valid(code) {
		return nil, fault.New(KindManifest, "%s is not UTF-8 text. Save it as UTF-8.", strings.TrimSpace("The manifest "+m.Name))
	}
	m.Code = string(textfile.WithLF(code))
	return data.Encode(m)
}
