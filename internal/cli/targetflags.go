package cli

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/facts"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/inventory"
)

// targetFlags choose targets, and say how to log in to them.
type targetFlags struct {
	targets       []string
	exclude       []string
	rerun         string
	withUnknown   bool
	where         string
	query         string
	puppetDB      string
	failOnNone    *bool
	inventoryFile string
	modulepath    string

	hieraConfig        string
	compileConcurrency int

	// ssh holds the connection flags that were given, under their inventory names.
	ssh                                data.Map
	transport                          string
	promptPassword, promptSudoPassword bool
}

func (f *targetFlags) addSelection(a *app, command *cobra.Command) {
	flags := command.Flags()
	flags.StringArrayVarP(&f.targets, "targets", "t", nil, "names, groups, globs or URIs, and !NAME to leave one out; also @FILE, or - for stdin")
	flags.VarP(&parsedValue{parse: f.setQuery}, "query", "q", "take the nodes that this `PQL` finds in PuppetDB")
	flags.StringArrayVar(&f.exclude, "exclude", nil, "names, groups or globs to leave out; also @FILE, or - for stdin")
	flags.StringVar(&f.rerun, "rerun", "", "take the last run's targets: failure, success or all")
	flags.BoolVar(&f.withUnknown, "include-unknown", false, "with --rerun failure, also take the targets whose outcome is unknown")
	flags.StringVar(&f.where, "where", "", "keep the targets whose stored facts satisfy a `jq` filter")
	f.addInventory(flags)
	f.addNoTargets(flags, "fail-on-no-targets", true, "fail if no target matches, as a scheduled run does")
	completeWith(command, "rerun", "failure", "success", "all")
	completeTargets(a, command, f)
}

func (f *targetFlags) addInventory(flags *pflag.FlagSet) {
	flags.StringVarP(&f.inventoryFile, "inventoryfile", "i", "", "the inventory `file` (default: the project's inventory.yaml)")
	flags.StringVar(&f.puppetDB, "puppetdb", "", "the `instance` under puppetdb-instances to use by default")
	f.addModulepath(flags)
}

// setQuery refuses what an unset variable leaves, which would otherwise mean no selection at all.
func (f *targetFlags) setQuery(text string) error {
	if f.query = text; strings.TrimSpace(text) == "" {
		return errors.New("it is empty; give a query such as 'nodes[certname] {}'")
	}
	return nil
}

// chooses reports whether any flag says which targets to take.
func (f *targetFlags) chooses() bool {
	return len(f.targets) > 0 || f.query != "" || f.rerun != "" || f.where != ""
}

func (f *targetFlags) addNoTargets(flags *pflag.FlagSet, name string, fails bool, usage string) {
	addSwitch(flags, name, "", usage, fails, func(on bool) { f.failOnNone = &on })
}

func (f *targetFlags) addModulepath(flags *pflag.FlagSet) {
	flags.StringVarP(&f.modulepath, "modulepath", "m", "", "`directories` of modules, joined by colons")
}

// addCompiler is for the commands that evaluate Puppet code.
func (f *targetFlags) addCompiler(flags *pflag.FlagSet) {
	flags.StringVar(&f.hieraConfig, "hiera-config", "", "Hiera's configuration `file` (default: the project's setting, hiera.yaml)")
	countVar(flags, "compile-concurrency", "the most `catalogs` compiled at once (default: the project's setting, one a core)",
		func(count int) { f.compileConcurrency = count })
}

func (f *targetFlags) addConnection(flags *pflag.FlagSet) {
	f.ssh = data.Map{}
	text := func(name, shorthand, usage string) {
		flags.VarP(&parsedValue{parse: func(value string) error {
			f.ssh[name] = value
			return nil
		}}, name, shorthand, usage)
	}
	text("user", "u", "the `user` to log in as")
	text("password", "p", "the login `password`; other users can see it, so prefer --password-prompt")
	text("private-key", "", "the SSH key's `file`")
	text("run-as", "", "the `user` to run as, through sudo")
	text("sudo-password", "", "the `password` for sudo; prefer --sudo-password-prompt")
	text("sudo-executable", "", "the `program` to use as sudo")
	text("tmpdir", "", "the `directory` on targets for scripts and tasks")
	text("ssh-command", "", "the `program` for --native-ssh")
	text("copy-command", "", "")
	countVar(flags, "connect-timeout", "`seconds` to wait for a connection (default 10)", func(seconds int) {
		f.ssh["connect-timeout"] = json.Number(strconv.Itoa(seconds))
	})
	flags.BoolVar(&f.promptPassword, "password-prompt", false, "ask for the login password")
	flags.BoolVar(&f.promptSudoPassword, "sudo-password-prompt", false, "ask for sudo's password")
	flags.StringVar(&f.transport, "transport", "", "the default transport: ssh, local, docker, podman or remote")
	for _, option := range [][3]string{
		{"host-key-check", "demand a known host key", "do not check host keys"},
		{"tty", "give commands a terminal", ""},
		{"native-ssh", "connect with the ssh program", ""},
		{"cleanup", "", "leave scripts and tasks in tmpdir"},
	} {
		toggle(flags, option[0], option[1], option[2], func(on bool) { f.ssh[option[0]] = on })
	}
	for _, forWinRM := range []string{"ssl", "ssl-verify"} {
		toggle(flags, forWinRM, "", "", func(bool) {})
	}
	hideUndescribed(flags)
}

func (f *targetFlags) excluding(a *app, patterns []string) ([]string, error) {
	exclusions, err := f.exclusions(a)
	return inventory.Excluding(patterns, exclusions), err
}

func (f *targetFlags) exclusions(a *app) ([]string, error) {
	if slices.Contains(f.targets, "-") && slices.Contains(f.exclude, "-") {
		return nil, fault.New(fault.Usage, "Only one of --targets and --exclude can read standard input. Give the other as @FILE.")
	}
	return inventory.ExpandArguments(f.exclude, a.in)
}

// included returns what the flags select. If they select nothing, it returns fallback, or else an error.
func (f *targetFlags) included(a *app, fallback []string) ([]string, error) {
	at, err := a.project()
	if err != nil {
		return nil, err
	}
	if f.where != "" {
		if _, err := facts.ParseFilter(f.where); err != nil {
			return nil, err
		}
		fallback = []string{"all"}
	}
	switch {
	case f.query != "" && (f.rerun != "" || len(f.targets) > 0):
		return nil, fault.New(fault.Usage, "Give only one of --targets, --query and --rerun.")
	case f.query != "":
		return nil, nil // Whoever reads the inventory asks PuppetDB.
	case f.rerun != "" && len(f.targets) > 0:
		return nil, fault.New(fault.Usage, "Give --targets or --rerun, not both.")
	case f.rerun != "":
		return a.rerunTargets(at.Project.RerunFile, f.rerun, f.withUnknown)
	case len(f.targets) > 0:
		return inventory.ExpandArguments(f.targets, a.in)
	case len(fallback) == 0:
		return nil, fault.New(fault.Usage, "No targets were given. Add --targets, as in `--targets web`; `starter inventory show` lists them.")
	}
	return fallback, nil
}

// reading turns the flags into the way to read the project.
func (f *targetFlags) reading(ctx context.Context, a *app) (site.Reading, error) {
	reading := site.Reading{InventoryText: a.settings.Inventory, PuppetDB: f.puppetDB, Warn: a.warn, Prompt: a.askSecret}
	locate, err := a.locator()
	if err != nil {
		return reading, err
	}
	reading.InventoryFile = locate(f.inventoryFile)
	reading.HieraConfig, reading.CompileConcurrency, reading.Fresh = locate(f.hieraConfig), f.compileConcurrency, a.clearCache
	for _, dir := range filepath.SplitList(f.modulepath) {
		reading.Modulepath = append(reading.Modulepath, locate(dir))
	}
	if key, given := f.ssh["private-key"].(string); given {
		f.ssh["private-key"] = locate(key)
	}
	for _, prompt := range []struct {
		wanted          bool
		option, message string
	}{{f.promptPassword, "password", "Login password"}, {f.promptSudoPassword, "sudo-password", "Password for sudo"}} {
		if prompt.wanted {
			if f.ssh[prompt.option], err = a.askSecret(ctx, prompt.message); err != nil {
				return reading, err
			}
		}
	}
	reading.Overrides = f.overrides()
	return reading, nil
}

// overrides is part of the fingerprint of a schedule and of a --run-id, so its shape must stay.
func (f *targetFlags) overrides() data.Map {
	overrides, local := data.Map{}, data.Map{}
	for name, value := range f.ssh {
		if slices.Contains([]string{"run-as", "sudo-password", "sudo-executable", "tmpdir", "cleanup"}, name) {
			local[name] = value
		}
	}
	if len(f.ssh) > 0 {
		overrides["ssh"], overrides["local"] = f.ssh, local
	}
	if f.transport != "" {
		overrides["transport"] = f.transport
	}
	return overrides
}

// locator returns the function that turns a path on the command line into one for a worker. A
// path inside the project becomes relative to it, and so holds on any machine. On a cluster, any
// other is left for the worker to find in its own project.
func (a *app) locator() (func(string) string, error) {
	cluster, err := a.onCluster()
	if err != nil {
		return nil, err
	}
	return func(typed string) string {
		absolute, err := filepath.Abs(typed)
		if typed == "" || strings.HasPrefix(typed, "~") || err != nil {
			return typed
		}
		located := site.Within(a.site.Project.Dir, absolute)
		if cluster && filepath.IsAbs(located) {
			return typed
		}
		return located
	}, nil
}

// selection is targets chosen in this process, for the commands that start no run.
type selection struct {
	content *site.Content
	hosts   *inventory.Inventory
	names   []string
}

func (f *targetFlags) readContent(ctx context.Context, a *app) (*site.Content, error) {
	reading, err := f.reading(ctx, a)
	if err != nil {
		return nil, err
	}
	reading.PluginCache = a.site.PluginCache()
	return site.Read(a.site.Project, reading)
}

func (f *targetFlags) selectHere(ctx context.Context, a *app, fallback ...string) (selection, error) {
	chosen, err := f.selectAny(ctx, a, fallback)
	if err == nil && len(chosen.names) == 0 && f.failOnNone != nil && *f.failOnNone {
		err = scope.NoTargetsError()
	}
	return chosen, err
}

func (f *targetFlags) selectAny(ctx context.Context, a *app, fallback []string) (chosen selection, err error) {
	patterns, err := f.included(a, fallback)
	if err != nil {
		return chosen, err
	}
	if chosen.content, err = f.readContent(ctx, a); err != nil {
		return chosen, err
	}
	if chosen.hosts, err = chosen.content.Inventory(ctx); err != nil {
		return chosen, err
	}
	if patterns, err = chosen.content.Patterns(ctx, chosen.hosts, patterns, f.query); err != nil {
		return chosen, err
	}
	if patterns, err = f.excluding(a, patterns); err != nil {
		return chosen, err
	}
	if chosen.names, err = chosen.hosts.Select(patterns); err != nil || f.where == "" {
		return chosen, err
	}
	fleet, err := chosen.facts(ctx, a)
	if err == nil {
		chosen.names, err = fleet.Narrow(ctx, chosen.names, f.where, a.warn)
	}
	return chosen, err
}

func (s selection) facts(ctx context.Context, a *app) (facts.Fleet, error) {
	records, err := a.store(ctx)
	return facts.Fleet{Store: records, Inventory: s.hosts, Key: s.content.InventoryKey()}, err
}
