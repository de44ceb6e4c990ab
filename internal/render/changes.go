package render

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"math/big"
	"regexp"
	"strings"

	"github.com/rivet/rivet/internal/puppet"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/report"
	"github.com/rivet/rivet/internal/wire"
)

// maxFolded bounds the different changes that are remembered. Any others stay with their targets.
const maxFolded = 5000

type changeKey [sha256.Size]byte

// fleetChanges is what Puppet changed, or would have, on a run's targets. It keeps digests and a bit
// for each item, and reads the texts again to print them.
type fleetChanges struct {
	count, hosts int
	// clean counts the targets that Puppet found as they should be.
	clean int
	// made says that some change was more than a noop.
	made bool

	items map[changeKey]*big.Int
	order []changeKey
}

// diffHeading has the time of the file, and the name of Puppet's temporary copy.
var diffHeading = regexp.MustCompile(`\A(--- .*\n\+\+\+ .*\n|Binary files .*)`)

func keyOf(change puppet.Change) changeKey {
	change.Diff = diffHeading.ReplaceAllString(change.Diff, "")
	return sha256.Sum256(fmt.Appendf(nil, "%q", change))
}

func changesOf(ctx context.Context, shown *report.Report, item record.Item) (changes []puppet.Change, reported bool, err error) {
	// A target whose preview failed is left out, so its changes are not among the fleet's.
	if !item.Step.RunsCatalog() || (item.Step == wire.StepPreview && item.Status == wire.Failure) || shown.Source.Command.IsTerraform() {
		return nil, false, nil
	}
	result, err := shown.Result(ctx, item)
	changes, reported = puppet.StoredChanges(result.Value)
	return changes, reported, err
}

func foldChanges(ctx context.Context, shown *report.Report) (*fleetChanges, error) {
	f := &fleetChanges{items: map[changeKey]*big.Int{}}
	for index, item := range shown.Items {
		changes, reported, err := changesOf(ctx, shown, item)
		if err != nil {
			return nil, err
		}
		if count := puppet.CountChanges(changes); count > 0 {
			f.count, f.hosts = f.count+count, f.hosts+1
		} else if reported && item.Status == wire.Success {
			f.clean++
		}
		for _, change := range changes {
			if change.IsDrift() {
				f.add(change, index)
			}
		}
	}
	return f, nil
}

func (f *fleetChanges) add(change puppet.Change, index int) {
	f.made = f.made || change.Status == puppet.Changed
	key := keyOf(change)
	if f.items[key] == nil && len(f.order) < maxFolded {
		f.items[key], f.order = new(big.Int), append(f.order, key)
	}
	if items := f.items[key]; items != nil {
		items.SetBit(items, index, 1)
	}
}

// has reports whether a change is shown for the fleet, and so not with its target.
func (f *fleetChanges) has(change puppet.Change) bool {
	return change.IsDrift() && f.items[keyOf(change)] != nil
}

// write prints the summary, and then together the changes that have the same targets.
func (f *fleetChanges) write(ctx context.Context, out io.Writer, shown *report.Report) error {
	switch {
	case f.count > 0 && f.made:
		fmt.Fprintf(out, "%s:\n", wire.ChangesOn(f.count, f.hosts))
	case f.count > 0:
		fmt.Fprintf(out, "%s, not made (noop):\n", wire.ChangesOn(f.count, f.hosts))
	case f.clean > 0:
		fmt.Fprintf(out, "No changes on %s.\n", wire.Plural(f.clean, "host"))
	}
	for _, items := range f.sets() {
		changes, _, err := changesOf(ctx, shown, shown.Items[items.TrailingZeroBits()])
		if err != nil {
			return err
		}
		fmt.Fprintln(out, "On", onTargets(namesIn(items, shown.Items)))
		for _, change := range changes {
			if others := f.items[keyOf(change)]; others != nil && others.Cmp(items) == 0 {
				body{text: changeText(change)}.write(out)
			}
		}
	}
	if f.count > 0 {
		fmt.Fprintln(out)
	}
	return nil
}

// sets lists each different set of items once, in the order of their first changes.
func (f *fleetChanges) sets() (sets []*big.Int) {
	seen := map[[sha256.Size]byte]bool{}
	for _, key := range f.order {
		if digest := sha256.Sum256(f.items[key].Bytes()); !seen[digest] {
			seen[digest], sets = true, append(sets, f.items[key])
		}
	}
	return sets
}

func namesIn(set *big.Int, items []record.Item) (names []string) {
	for index := range set.BitLen() {
		if set.Bit(index) == 1 {
			names = append(names, items[index].Target)
		}
	}
	return names
}

func changeText(change puppet.Change) string {
	text := change.Status + " " + change.Resource
	if change.Message != "" {
		text += ": " + change.Message
	}
	return text + "\n" + Indent(strings.Trim(change.Diff+change.Output, "\n"), "    ")
}
