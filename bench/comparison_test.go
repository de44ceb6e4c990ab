package bench

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
)

// contender is one way to do a piece of work.
type contender struct {
	name string
	// command runs in the project, and must succeed.
	command []string
	// prepare comes before each run, and is not timed.
	prepare func()
	// limit is the ratio to the baseline's wall time that it should stay within, if any.
	limit float64
	// once spares a slow contender all rounds but the first.
	once bool

	costs []cost
}

// compare runs the contenders in turn for some rounds, and reports their medians. The first is
// the baseline. Bolt takes part only where it is installed.
func compare(b *testing.B, project *harness.Project, title string, rounds int, contenders ...*contender) {
	b.Helper()
	if _, err := exec.LookPath("bolt"); err != nil {
		contenders = slices.DeleteFunc(contenders, func(c *contender) bool { return c.command[0] == "bolt" })
	}
	for b.Loop() {
		for round := range rounds {
			for _, c := range contenders {
				if round == 0 || !c.once {
					c.run(b, project)
				}
			}
		}
	}
	report(b, title, contenders)
}

func (c *contender) run(b *testing.B, project *harness.Project) {
	b.Helper()
	if c.prepare != nil {
		c.prepare()
	}
	c.costs = append(c.costs, measure(b, c.command[0] == "starter", func() { succeed(b, project, c.command...) }))
}

// succeed runs a command for as long as it takes.
func succeed(t testing.TB, project *harness.Project, command ...string) {
	t.Helper()
	output, err := project.Command(command[0], command[1:]...).CombinedOutput()
	require.NoError(t, err, "%v printed: %s", command, output[max(0, len(output)-4000):])
}

func (c *contender) median() cost {
	return cost{
		wall:   median(c.costs, func(c cost) time.Duration { return c.wall }),
		cpu:    median(c.costs, func(c cost) time.Duration { return c.cpu }),
		memory: median(c.costs, func(c cost) uint64 { return c.memory }),
	}
}

func median[T cmp.Ordered](costs []cost, part func(cost) T) T {
	sorted := slices.SortedFunc(slices.Values(costs), func(a, b cost) int { return cmp.Compare(part(a), part(b)) })
	return part(sorted[len(sorted)/2])
}

func report(b *testing.B, title string, contenders []*contender) {
	table := newTable(title, "runs", "wall", "range", "CPU", "memory", "ratio", "limit")
	defer table.Flush()
	baseline := contenders[0].median()
	for _, c := range contenders {
		typical := c.median()
		ratio, verdict := typical.wall.Seconds()/baseline.wall.Seconds(), ""
		if c.limit > 0 {
			verdict = fmt.Sprintf("%.2f met", c.limit)
			if ratio > c.limit {
				verdict = fmt.Sprintf("%.2f MISSED", c.limit)
			}
			b.ReportMetric(ratio, strings.NewReplacer(", ", "-", " ", "-").Replace(c.name)+"/baseline")
		}
		byWall := func(a, b cost) int { return cmp.Compare(a.wall, b.wall) }
		fmt.Fprintf(table, "%s\t%d\t%.2f s\t%.2f-%.2f\t%.2f s\t%d MB\t%.2f\t%s\n", c.name, len(c.costs), typical.wall.Seconds(),
			slices.MinFunc(c.costs, byWall).wall.Seconds(), slices.MaxFunc(c.costs, byWall).wall.Seconds(),
			typical.cpu.Seconds(), typical.memory/megabyte, ratio, verdict)
	}
	b.ReportMetric(0, "ns/op")
}

// newTable prints to stdout, as a benchmark's log is cut at ten lines.
func newTable(headings ...string) *tabwriter.Writer {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%s\n", strings.Join(headings, "\t"))
	return table
}
