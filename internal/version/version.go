// Package version says which Rivet this is.
package version

import "runtime/debug"

// Version is set by the linker in release builds.
var Version string

// String returns the linker's version, or else the module's, which `go install` records.
func String() string {
	if Version != "" {
		return Version
	}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}
