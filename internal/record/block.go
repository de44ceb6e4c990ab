package record

import "encoding/json"

// ShelfSize is the number of targets on each of a Block's shelves.
const ShelfSize = 32

// Block is a plan's apply block, as all its targets share it.
type Block struct {
	Source BlockSource `json:"source"`
	// Scope has the plan's variables, in the evaluator's own form.
	Scope json.RawMessage `json:"scope"`
	// Secrets are the strings in the scope and its targets that came from a secret plugin.
	Secrets []string `json:"secrets,omitempty"`
	// Targets are those that the scope refers to, sorted. Shelves name the root's blobs that list
	// their views in that order. Blocks share the shelves whose targets have not changed.
	Targets []string `json:"targets,omitempty"`
	Shelves []string `json:"shelves,omitempty"`
	// PuppetDB is the instance for the functions that name none.
	PuppetDB string `json:"puppetdb,omitempty"`
}

// BlockSource is the text that has a block at Line and Column. Without those, all of it is to be applied.
type BlockSource struct {
	Code   string `json:"code"`
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
}
