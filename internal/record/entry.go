package record

import (
	"time"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/wire"
)

// NoProxy is the Proxy of a target that is not a device.
const NoProxy = -1

// Entry is a target's place in a run.
type Entry struct {
	wire.Member
	Target *target.Target
	// ProxyOnly marks a host that is in the run only to serve devices.
	ProxyOnly bool
	// Proxy is the position of a device's proxy.
	Proxy int
	// Inherits, if set, carries preparation over from an earlier run.
	Inherits *Inheritance
	// Skips, if set, is a step that the target will not take.
	Skips wire.Step
}

// Inheritance names a target of an earlier run.
type Inheritance struct {
	Run      string
	Position int
	// Everything carries over facts and failures too. Otherwise only an install that succeeded
	// after Since is kept, so that a retry sees a mended project and a changed host.
	Everything bool
	Since      time.Time
}
