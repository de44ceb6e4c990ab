package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/fault"
)

// leftOut says what to do in place of each command of Bolt's that Rivet lacks.
var leftOut = map[string]string{
	"guide": "Rivet has no guides built in. `starter help COMMAND` explains a command, and the manual has the rest, starting at " +
		"from-bolt.md. It is in docs/ of a release, and in /usr/share/doc/rivet/docs of the package.",
	"plan convert": "Rivet does not convert plans. It runs a YAML plan as it is. To move one to Puppet's language, " +
		"start from `starter plan new NAME --pp`, and write a function call for each step.",
	"project migrate": "Rivet does not migrate projects, and reads those of Bolt 3 and later as they are. In an older one, rename bolt.yaml " +
		"to bolt-project.yaml, move its transport settings under config in inventory.yaml, rename nodes to targets and each name " +
		"that is an address to uri there, and give each module of the Puppetfile to `starter module add`.",
}

func addLeftOut(root *cobra.Command) {
	for path, advice := range leftOut {
		parent, name := root, path
		if first, verb, hasVerb := strings.Cut(path, " "); hasVerb {
			parent, name = subcommand(root, first), verb
		}
		parent.AddCommand(&cobra.Command{
			Use: name, Long: advice, Hidden: true, FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
			RunE: func(*cobra.Command, []string) error { return fault.New(fault.Usage, "%s", advice) },
		})
	}
}
