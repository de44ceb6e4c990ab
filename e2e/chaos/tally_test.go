//go:build linux

package chaos

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
)

// tally adds up the rounds of all rigs.
type tally struct {
	mutex  sync.Mutex
	rounds []*round
}

func (t *tally) add(played *round) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.rounds = append(t.rounds, played)
}

func (t *tally) faults() (count int) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, played := range t.rounds {
		count += len(played.hits)
	}
	return count
}

// String is for when the rigs have stopped.
func (t *tally) String() string {
	rows := map[string]map[topology]int{}
	for _, played := range t.rounds {
		add := func(row string, n int) {
			if rows[row] == nil {
				rows[row] = map[topology]int{}
			}
			rows[row][played.rig.topology] += n
		}
		add("rounds: "+played.work.name, 1)
		add("changes", len(played.changed))
		add("violations", len(played.violations))
		add("faults", len(played.hits))
		add("faults during "+played.work.name, len(played.hits))
		for _, h := range played.hits {
			add("faults: "+string(h.kind), 1)
		}
		for _, item := range played.items {
			outcome := cmp.Or(string(item.Problem().Kind), item.Status)
			add(fmt.Sprintf("targets: %s, ran %d", outcome, count(played.changed, item.Target)), 1)
		}
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\t%s\t%s\tall\n", local, cluster)
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		row := rows[name]
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\n", name, row[local], row[cluster], row[local]+row[cluster])
	}
	_ = table.Flush() // A Builder cannot fail.
	return text.String()
}
