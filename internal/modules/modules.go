// Package modules finds Puppet modules on a project's modulepath.
package modules

// Module is a directory of Puppet content.
type Module struct {
	Name string
	Dir  string
	// Bundled marks a module of an installed Bolt, whose plugins are not synced to targets.
	Bundled bool
}

// Search says where modules are, in order of precedence.
type Search struct {
	// ProjectName, if set, makes ProjectDir a module.
	ProjectName string
	ProjectDir  string
	// Modulepath holds absolute directories, .modules included.
	Modulepath []string
}
