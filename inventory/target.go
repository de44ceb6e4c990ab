package inventory

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rivet/rivet/internal/bolt/schema"
	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
)

const localhost = "localhost"

// resolved is a target with every layer folded in: what Target and Detail both render.
type resolved struct {
	layer
	name      string
	origin    *yamlfile.Place
	uri       address
	aliases   []string
	lineage   []*group
	transport target.Transport
	// options is config[transport], without the URI's parts.
	options data.Map
	// own and inherited are the vars and facts before they were folded.
	own       target.Data
	inherited *target.Layer
}

// Target resolves the target with this name or alias, or else an ad hoc one with this uri.
// Its Facts and Vars may be shared with other targets, so copy them before changing them.
func (i *Inventory) Target(ctx context.Context, name string) (*target.Target, error) {
	r, err := i.resolveTarget(ctx, name)
	if err != nil {
		return nil, err
	}
	return i.targetOf(r), nil
}

func (i *Inventory) targetOf(r *resolved) *target.Target {
	t := &target.Target{
		Name: r.name, URI: r.uri.safe, Transport: r.transport,
		Features: slices.Clone(r.features), Facts: r.facts, Vars: r.vars, PluginHooks: r.pluginHooks(),
	}
	if t.IsDevice() {
		t.Remote = r.connectionInfo()
		t.Options.RunOn = schema.Get[string](t.Remote, "run-on")
	} else {
		t.Options = r.transportOptions()
	}
	if plugins, ok := i.source.Plugins.(interface{ SecretsIn(...any) []string }); ok {
		t.Secrets = plugins.SecretsIn(t.Facts, t.Vars, t.Remote)
	}
	return t
}

func (i *Inventory) resolveTarget(ctx context.Context, name string) (*resolved, error) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	h, err := i.findOrAdd(name)
	if err != nil {
		return nil, err
	}
	r := &resolved{name: h.name, origin: h.origin, lineage: h.lineage()}
	if r.uri, r.aliases, err = h.identity(); err != nil {
		return nil, err
	}
	if err := i.foldData(ctx, h, r); err != nil {
		return nil, err
	}
	if r.transport, err = i.transportOf(ctx, r); err != nil {
		return nil, err
	}
	options, err := i.setting(ctx, r.config, string(r.transport))
	if err != nil {
		return nil, err
	}
	r.options, _ = options.(data.Map)
	if r.transport == target.Local && r.options["bundled-ruby"] != false {
		r.features = union(r.features, []string{target.AgentFeature})
	}
	return r, i.checkSSH(r)
}

// identity gathers the uri and aliases. For the uri, unlike data, Bolt lets the weakest entry win.
func (h *host) identity() (uri address, aliases []string, err error) {
	slices.SortFunc(h.entries, func(a, b entry) int { return b.group.rank - a.group.rank })
	text := h.typedURI
	for _, listing := range h.entries {
		text = cmp.Or(text, listing.uri)
		aliases = append(aliases, listing.aliases...)
	}
	if text != "" {
		uri, err = parseURI(text)
	}
	return uri, aliases, err
}

func (i *Inventory) foldData(ctx context.Context, h *host, r *resolved) error {
	hooks, err := i.baseHooks(ctx)
	if err != nil {
		return err
	}
	inherited, err := i.groupData(ctx, r.lineage)
	if err != nil {
		return err
	}
	own, err := i.ownData(ctx, h)
	if err != nil {
		return err
	}
	if r.inherited = layersOf(r.lineage); own != nil {
		r.own = target.Data{Vars: own.vars, Facts: own.facts}
	}
	if h.name == localhost {
		local := data.Map{"transport": string(target.Local)}
		own = (&layer{config: local, written: local}).under(own)
	}
	r.layer = *(&layer{hooks: hooks}).under(inherited).under(own)
	return nil
}

func (i *Inventory) transportOf(ctx context.Context, r *resolved) (target.Transport, error) {
	setting, err := i.setting(ctx, r.config, "transport")
	if err != nil {
		return "", err
	}
	configured, _ := setting.(string)
	if configured == string(target.Remote) {
		return target.Remote, nil
	}
	name := cmp.Or(r.uri.scheme, configured, string(target.SSH))
	if known := i.shapes.config.Fields["transport"].Enum; !slices.Contains(known, name) {
		return "", fault.New(kindUnknownTransport,
			"%s: the target %q has the unknown transport %q. Use one of %s, or set 'transport: remote' in a device's config.%s",
			r.origin, r.name, name, strings.Join(known, ", "), schema.Suggest(name, known))
	}
	return target.Transport(name), nil
}

// checkSSH refuses options that are valid alone but not together.
func (i *Inventory) checkSSH(r *resolved) error {
	var problem string
	switch options := r.options; {
	case r.transport != target.SSH:
	case options["login-shell"] == "powershell" && (options["tty"] == true || options["run-as"] != nil):
		problem = "'login-shell: powershell' works with neither tty nor run-as. Remove them"
	case options["native-ssh"] == true && schema.Get[data.Map](options, "private-key") != nil:
		problem = "native-ssh cannot use key-data. Give private-key as a path"
	case options["native-ssh"] != true && options["ssh-command"] != nil:
		i.source.Warn.Printf("%s: ssh-command is ignored without 'native-ssh: true'.", i.path)
	}
	if problem == "" {
		return nil
	}
	return fault.New(fault.Validation, "%s: for the target %q, %s.", r.origin, r.name, problem)
}

func (r *resolved) pluginHooks() map[string]data.Map {
	hooks := make(map[string]data.Map, len(r.hooks))
	for name := range r.hooks {
		hooks[name] = maps.Clone(schema.Get[data.Map](r.hooks, name))
	}
	return hooks
}

// connectionInfo is what a device's tasks receive as _target.
func (r *resolved) connectionInfo() data.Map {
	info := data.Map{"run-on": localhost}
	maps.Copy(info, r.options)
	for key, value := range map[string]string{
		"name": r.name, "uri": r.uri.safe, "protocol": r.uri.scheme,
		"user": r.uri.user, "password": r.uri.password, "host": r.uri.host,
	} {
		if value != "" {
			info[key] = value
		}
	}
	if r.uri.port != 0 {
		info["port"] = json.Number(strconv.Itoa(r.uri.port))
	}
	return info
}

func (r *resolved) transportOptions() target.Options {
	text := func(key string) string { return schema.Get[string](r.options, key) }
	list := func(key string) []string { return schema.GetStrings(r.options, key) }
	flag := func(key string) *bool {
		if value, set := r.options[key].(bool); set {
			return &value
		}
		return nil
	}
	password := cmp.Or(r.uri.password, text("password"))
	return target.Options{
		Host:     cmp.Or(r.uri.host, text("host")),
		Port:     cmp.Or(r.uri.port, schema.GetInt(r.options, "port")),
		User:     cmp.Or(r.uri.user, text("user")),
		Password: password,

		PrivateKey:       text("private-key"),
		KeyData:          schema.Get[string](schema.Get[data.Map](r.options, "private-key"), "key-data"),
		HostKeyCheck:     flag("host-key-check"),
		HostKeys:         list("host-keys"),
		AcceptNewHostKey: r.options["accept-new-host-key"] == true,

		ConnectTimeout: schema.GetInt(r.options, "connect-timeout"),
		LoadConfig:     flag("load-config"),
		ProxyJump:      text("proxyjump"),
		TTY:            r.options["tty"] == true,
		LoginShell:     text("login-shell"),

		EncryptionAlgorithms: list("encryption-algorithms"),
		HostKeyAlgorithms:    list("host-key-algorithms"),
		KexAlgorithms:        list("kex-algorithms"),
		MACAlgorithms:        list("mac-algorithms"),

		NativeSSH:  r.options["native-ssh"] == true,
		SSHCommand: list("ssh-command"),
		BatchMode:  flag("batch-mode"),

		ServiceURL:   text("service-url"),
		ShellCommand: text("shell-command"),

		RunAs:          text("run-as"),
		RunAsCommand:   list("run-as-command"),
		SudoExecutable: text("sudo-executable"),
		SudoPassword:   cmp.Or(text("sudo-password"), password),

		Tmpdir:       text("tmpdir"),
		ScriptDir:    text("script-dir"),
		Cleanup:      flag("cleanup"),
		Interpreters: interpreters(schema.Get[data.Map](r.options, "interpreters")),
	}
}

func interpreters(byExtension data.Map) map[string][]string {
	if len(byExtension) == 0 {
		return nil
	}
	commands := make(map[string][]string, len(byExtension))
	for extension := range byExtension {
		commands[extension] = schema.GetStrings(byExtension, extension)
	}
	return commands
}
