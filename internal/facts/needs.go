package facts

import (
	"encoding/json"
	"slices"
	"strings"
	"unsafe"

	"github.com/itchyny/gojq"
	"github.com/tidwall/gjson"

	"github.com/rivet/rivet/internal/data"
)

// needs are the top-level facts that a filter can see. Parsing is most of the cost of a query, and
// a filter seldom looks at more than a few.
type needs struct {
	names []string
	all   bool
}

// addQuery takes a query whose input is the facts. Whatever it does not know needs them all. So does
// whatever could give them out whole, and the right side of a pipe then needs no looking at.
func (n *needs) addQuery(query *gojq.Query) {
	switch {
	case query == nil:
	case len(query.FuncDefs) > 0 || len(query.Patterns) > 0:
		n.all = true
	case query.Term != nil:
		n.addTerm(query.Term)
	case query.Op == gojq.OpPipe:
		n.addQuery(query.Left)
	case slices.Contains(plainOperators, query.Op):
		n.addQuery(query.Left)
		n.addQuery(query.Right)
	default:
		n.all = true
	}
}

var plainOperators = []gojq.Operator{
	gojq.OpAnd, gojq.OpOr, gojq.OpAlt, gojq.OpComma, gojq.OpEq, gojq.OpNe, gojq.OpGt, gojq.OpLt, gojq.OpGe, gojq.OpLe,
	gojq.OpAdd, gojq.OpSub, gojq.OpMul, gojq.OpDiv, gojq.OpMod,
}

func (n *needs) addTerm(term *gojq.Term) {
	switch term.Type {
	case gojq.TermTypeNull, gojq.TermTypeTrue, gojq.TermTypeFalse, gojq.TermTypeNumber:
	case gojq.TermTypeString:
		n.addString(term.Str)
	case gojq.TermTypeQuery:
		n.addQuery(term.Query)
	case gojq.TermTypeArray:
		n.addQuery(term.Array.Query)
	case gojq.TermTypeIndex:
		n.names, n.all = append(n.names, term.Index.Name), n.all || term.Index.Name == ""
	default:
		n.all = true
	}
	for _, suffix := range term.SuffixList {
		if index := suffix.Index; index != nil {
			n.addString(index.Str)
			n.addQuery(index.Start)
			n.addQuery(index.End)
		}
	}
}

func (n *needs) addString(text *gojq.String) {
	if text != nil {
		for _, query := range text.Queries {
			n.addQuery(query)
		}
	}
}

// addFact takes a dotted name, in which any dot may be part of a key.
func (n *needs) addFact(name string) {
	for parts := strings.Split(name, "."); len(parts) > 0; parts = parts[:len(parts)-1] {
		n.names = append(n.names, strings.Join(parts, "."))
	}
}

// merge is Merge, less the gathered facts that are not needed.
func (n *needs) merge(declared data.Map, gathered json.RawMessage) (data.Map, error) {
	if n.all || gathered == nil {
		return Merge(declared, gathered)
	}
	kept, unseen := []byte("{"), slices.Clone(n.names)
	// ParseBytes would copy them all, and nothing here keeps or changes the text.
	gjson.Parse(unsafe.String(unsafe.SliceData(gathered), len(gathered))).ForEach(func(name, value gjson.Result) bool {
		if slices.Contains(unseen, name.Str) {
			kept = append(kept, name.Raw+":"+value.Raw+","...)
			unseen = slices.DeleteFunc(unseen, func(other string) bool { return other == name.Str })
		}
		return len(unseen) > 0
	})
	return Merge(declared, append(kept[:max(len(kept)-1, 1)], '}'))
}
