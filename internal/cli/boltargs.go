package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rivet/rivet/internal/fault"
)

// boltNouns are Bolt's commands.
var boltNouns = strings.Fields("apply command file group guide inventory lookup module plan plugin policy project script secret task")

// boltFlags says of each of Bolt's flags whether it takes a value.
var boltFlags = func() map[string]bool {
	takesValue := map[string]bool{}
	for _, name := range strings.Fields(`compile-concurrency concurrency connect-timeout copy-command env-var execute filter format
		hiera-config inventoryfile log-level modulepath modules params password plugin private-key project puppetdb query rerun run-as
		script ssh-command sudo-executable sudo-password targets tmpdir transport user`) {
		takesValue[name] = true
	}
	for _, name := range strings.Fields("clear-cache detail force help noop password-prompt plan-hierarchy pp stream sudo-password-prompt trace version") {
		takesValue[name] = false
	}
	for _, name := range strings.Fields("cleanup color host-key-check native-ssh resolve save-rerun ssl ssl-verify tty verbose") {
		takesValue[name], takesValue["no-"+name] = false, false
	}
	return takesValue
}()

var boltShortFlags = map[byte]string{
	'c': "concurrency", 'e': "execute", 'h': "help", 'i': "inventoryfile", 'm': "modulepath",
	'p': "password", 'q': "query", 't': "targets", 'u': "user", 'v': "verbose",
}

// boltLine is a command line, read as Bolt reads one: any flag may stand anywhere, on any command,
// and be cut short.
type boltLine struct {
	root  *cobra.Command
	rest  []string
	words []string
	flags []givenFlag
}

type givenFlag struct {
	name string
	// text is --NAME or --NAME=VALUE.
	text string
}

// readBoltLine stops at the first word, if that names a command which only Rivet has.
func readBoltLine(root *cobra.Command, arguments []string) (line *boltLine, err error) {
	line = &boltLine{root: root, rest: arguments}
	for len(line.rest) > 0 && err == nil && !line.isRivets() {
		switch argument := line.next(); {
		case argument == "--":
			line.words, line.rest = append(line.words, line.rest...), nil
		case strings.HasPrefix(argument, "--"):
			err = line.readLong(argument)
		case strings.HasPrefix(argument, "-") && argument != "-":
			err = line.readShort(argument[1:])
		case argument == "help" && len(line.words) == 0:
			line.flags = append(line.flags, givenFlag{"help", "--help"})
		default:
			line.words = append(line.words, argument)
		}
	}
	return line, err
}

func (l *boltLine) next() (argument string) {
	argument, l.rest = l.rest[0], l.rest[1:]
	return argument
}

func (l *boltLine) isRivets() bool {
	return len(l.words) > 0 && !slices.Contains(boltNouns, l.words[0]) &&
		(subcommand(l.root, l.words[0]) != nil || l.words[0] == "completion" || strings.HasPrefix(l.words[0], cobra.ShellCompRequestCmd))
}

func (l *boltLine) has(name string) bool {
	return slices.ContainsFunc(l.flags, func(flag givenFlag) bool { return flag.name == name })
}

func (l *boltLine) readLong(argument string) error {
	typed, value, hasValue := strings.Cut(argument[2:], "=")
	name := strings.ReplaceAll(typed, "_", "-")
	takesValue, known := boltFlags[name]
	if own := flagBelow(l.root, name); !known && own != nil {
		takesValue = own.NoOptDefVal == ""
	} else if !known {
		if name = boltFlagStarting(name); name == "" {
			return fault.New(fault.Usage, "Unknown argument '--%s'. See `bolt help`.", typed)
		}
		takesValue = boltFlags[name]
	}
	return l.take(name, takesValue, value, hasValue)
}

// readShort reads letters, of which the first that takes a value takes the rest.
func (l *boltLine) readShort(letters string) error {
	name := boltShortFlags[letters[0]]
	if name == "" {
		return fault.New(fault.Usage, "Unknown argument '-%.1s'. Put -- before a script's own flags, or see `bolt help`.", letters)
	}
	rest := letters[1:]
	if boltFlags[name] {
		return l.take(name, true, rest, rest != "")
	}
	if err := l.take(name, false, "", false); err != nil || rest == "" {
		return err
	}
	return l.readShort(rest)
}

func (l *boltLine) take(name string, takesValue bool, value string, hasValue bool) error {
	if takesValue && !hasValue {
		if len(l.rest) == 0 {
			return fault.New(fault.Usage, "Option '--%s' needs a value.", name)
		}
		value, hasValue = l.next(), true
	}
	flag := givenFlag{name, "--" + name}
	if hasValue {
		flag.text += "=" + value
	}
	l.flags = append(l.flags, flag)
	return nil
}

// boltFlagStarting completes a name. Of several flags, the shortest wins if it starts the others.
func boltFlagStarting(prefix string) string {
	var names []string
	for name := range boltFlags {
		if strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	if len(names) == 0 || !strings.HasPrefix(slices.Max(names), slices.Min(names)) {
		return ""
	}
	return slices.Min(names)
}

// arguments is the line as cobra needs it.
func (l *boltLine) arguments() (arguments []string, err error) {
	command, words := l.root, l.words
	for len(words) > 0 && subcommand(command, words[0]) != nil {
		command, arguments, words = subcommand(command, words[0]), append(arguments, words[0]), words[1:]
	}
	switch {
	case l.has("help"):
		return append(arguments, "--help"), nil
	case command.HasSubCommands():
		return append(arguments, words[:min(len(words), 1)]...), nil // Cobra says what is missing.
	}
	if command.Name() == "apply" && command.Flag("catch-errors") != nil {
		arguments = append(arguments, "--catch-errors") // Bolt applies to the targets that it could prepare.
	}
	for _, flag := range l.flags {
		_, isBolts := boltFlags[flag.name]
		switch {
		case command.Flag(flag.name) != nil || !isBolts:
			arguments = append(arguments, flag.text)
		case flag.name == "noop" || flag.name == "env-var":
			// Bolt ignores any other flag that means nothing to the command.
			return nil, fault.New(fault.Usage, "`%s` does not take --%s.", command.CommandPath(), flag.name)
		}
	}
	return slices.Concat(arguments, []string{"--"}, words), nil
}

func subcommand(parent *cobra.Command, name string) *cobra.Command {
	for _, command := range parent.Commands() {
		if command.Name() == name {
			return command
		}
	}
	return nil
}

// flagBelow finds a flag of the root, or of any of Bolt's commands.
func flagBelow(command *cobra.Command, name string) *pflag.Flag {
	found := command.Flag(name)
	for _, below := range command.Commands() {
		if found == nil && (command.HasParent() || slices.Contains(boltNouns, below.Name())) {
			found = flagBelow(below, name)
		}
	}
	return found
}
