package modules

import "testing"

// UseDistribution makes dirs the only places where system packages put modules.
func UseDistribution(t *testing.T, dirs ...string) {
	usual := distributionDirs
	distributionDirs = dirs
	t.Cleanup(func() { distributionDirs = usual })
}
