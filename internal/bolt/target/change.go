package target

import "github.com/rivet/rivet/internal/data"

// ChangeKind says what a Change does, and so which of its fields count.
type ChangeKind string

// The changes that a plan can make to its inventory.
const (
	// AddAdHoc makes Targets known, as selecting them does.
	AddAdHoc ChangeKind = "add_ad_hoc"
	// Define adds the target that Definition describes. One of that name is replaced, and keeps
	// only its groups.
	Define ChangeKind = "define"
	// AddToGroup puts any number of Targets in Group.
	AddToGroup ChangeKind = "add_to_group"
	// RemoveFromGroup takes a target out of Group and its subgroups.
	RemoveFromGroup ChangeKind = "remove_from_group"
	// SetVar gives the var Key the Value.
	SetVar ChangeKind = "set_var"
	// AddFacts merges Facts deeply into a target's own.
	AddFacts ChangeKind = "add_facts"
	// AddFeature and RemoveFeature set the feature Key. A group's feature cannot be removed.
	AddFeature    ChangeKind = "add_feature"
	RemoveFeature ChangeKind = "remove_feature"
	// SetConfig puts Value at Path in a target's own config. An empty Path replaces all of it.
	SetConfig ChangeKind = "set_config"
)

// Change is one change to an inventory. It may hold secrets, so it is stored sealed. Its JSON
// form is a storage format, to be read with data.Decode.
type Change struct {
	Kind ChangeKind `json:"kind"`
	// Targets are names, aliases or URIs, and never groups or globs. Most kinds take exactly one.
	Targets []string `json:"targets,omitempty"`

	Definition Definition `json:"definition,omitzero"`
	Group      string     `json:"group,omitempty"`
	Key        string     `json:"key,omitempty"`
	Path       []string   `json:"path,omitempty"`
	Value      any        `json:"value,omitempty"`
	Facts      data.Map   `json:"facts,omitempty"`
}

// Definition is what a plan gives to Target.new. It needs a Name, a URI or both.
type Definition struct {
	Name        string   `json:"name,omitempty"`
	URI         string   `json:"uri,omitempty"`
	Aliases     []string `json:"target_alias,omitempty"`
	Config      data.Map `json:"config,omitempty"`
	Vars        data.Map `json:"vars,omitempty"`
	Facts       data.Map `json:"facts,omitempty"`
	Features    []string `json:"features,omitempty"`
	PluginHooks data.Map `json:"plugin_hooks,omitempty"`
}
