// Package ruby finds a machine's Ruby, the same way for tasks and for Puppet.
package ruby

import _ "embed"

// Finder is shell code that defines find_ruby, to put before a script that calls it.
//
//go:embed find.sh
var Finder string
