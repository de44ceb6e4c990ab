// Package bench times Rivet beside other tools, and runs it on thousands of simulated targets.
// docs/performance.md has the method and the figures.
package bench

import (
	"flag"
	"log"
	"testing"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/testing/labtest"
)

var (
	manyHosts   = flag.Int("many-hosts", 200, "lab hosts for the command on many")
	puppetHosts = flag.Int("puppet-hosts", 10, "lab hosts for apply-prep and apply")
	rounds      = flag.Int("rounds", 3, "runs to take the median of; three times as many for short work")
	loudFleet   = flag.Int("loud-targets", 100, "simulated targets that print 16 MiB each")
	bigFleet    = flag.Int("targets", 10_000, "simulated targets in the big runs")
	hugeFleet   = flag.Int("cluster-targets", 2_000, "simulated targets in the run on a cluster")
)

func TestMain(m *testing.M) {
	flag.Parse()
	hosts := 0 // The tests have only simulated targets.
	if flag.Lookup("test.bench").Value.String() != "" {
		hosts = max(*manyHosts, *puppetHosts, 1)
	}
	// Outside the lab it would adopt the hosts, which nobody would then reap.
	if hosts > 0 && labtest.Dir() != "" {
		if err := adoptOrphans(); err != nil {
			log.Fatal(err)
		}
	}
	harness.Main(m, hosts, 0)
}
