package hook

import (
	"fmt"
	"maps"
	"net/url"
	"path"
	"strconv"
	"strings"

	content "github.com/rivet/rivet/internal/bolt/builtin"
	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/bolt/task"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
)

// builtin is a hook that needs no module.
type builtin struct {
	name, task, script string
	parameters         parameters
	// complete fills in the settings that depend on others.
	complete func(settings) error
}

// settings are a built-in's parameters as text. Its script reads each as HOOK_<NAME>.
type settings map[string]string

func findBuiltin(name string) (builtin, bool) {
	switch name {
	case "puppet_agent":
		return builtin{name, "puppet_agent::install", "vendor.sh", puppetParameters(), completePuppet}, true
	case "openvox_bootstrap":
		return builtin{name, "openvox_bootstrap::install", "vendor.sh", openvoxParameters(), completeOpenvox}, true
	case "package":
		return builtin{name, "package", "distribution.sh", packageParameters(), func(settings) error { return nil }}, true
	}
	return builtin{}, false
}

func (b builtin) bind(params data.Map) (settings, error) {
	s, err := b.parameters.bind(params)
	if err == nil {
		err = b.complete(s)
	}
	return s, err
}

func (b builtin) settings(params data.Map) (settings, error) {
	s, err := b.bind(params)
	if err != nil {
		return nil, fault.New(task.Invalid, "The %s hook %v. Mend it under puppet_library or plugins.%s.", b.name, err, b.name)
	}
	return s, nil
}

func (b builtin) job(params data.Map, t *target.Target) (job.Job, error) {
	s, err := b.settings(params)
	if err != nil {
		return job.Job{}, err
	}
	dir := job.NewWorkDir(t.Options)
	j := job.Job{Argv: []string{"sh", path.Join(dir, b.script)}, WorkDir: dir, Env: s.environment()}
	for _, name := range []string{"common.sh", b.script} {
		script, err := content.Script(name)
		if err != nil {
			return job.Job{}, err
		}
		j.Files = append(j.Files, job.File{Path: name, Content: script})
	}
	return j, nil
}

func (s settings) environment() map[string]string {
	env := map[string]string{}
	for name, value := range s {
		env["HOOK_"+strings.ToUpper(name)] = value
	}
	return env
}

// TaskJob is the task's own Job, but for the built-in puppet_agent::install. That one runs the
// hook's script, and so needs the hook's settings.
func TaskJob(found *task.Task, call task.Call) (job.Job, error) {
	process, err := found.Job(call)
	own, _ := findBuiltin("puppet_agent")
	if err != nil || !found.Module.Builtin || found.Name != own.task {
		return process, err
	}
	s, err := own.bind(call.Params)
	if err != nil {
		return job.Job{}, fault.New(task.Invalid, "The task %s %v.", found.Name, err)
	}
	s["noop"] = strconv.FormatBool(call.Noop)
	process.Env, process.Stdin = s.environment(), nil
	return process, nil
}

func withCommon(own parameters) parameters {
	all := parameters{"stop_service": flag("false"), "retry": count("5"), "lock_timeout": count("300")}
	maps.Copy(all, own)
	return all
}

func packageParameters() parameters {
	return withCommon(parameters{"package": packageName(""), "stop_service": flag("true")})
}

func puppetParameters() parameters {
	return withCommon(parameters{
		"version":         version(),
		"collection":      text(`puppet((core)?[0-9]+)?(-nightly)?`, "a collection such as puppet8 or puppetcore8", "puppet"),
		"apt_source":      source(""),
		"yum_source":      source(""),
		"absolute_source": source(""),
		"username":        credential("forge-key"),
		"password":        credential(""),
		// One hook often serves a mixed fleet, so the other platforms' parameters are accepted.
		"mac_source":      unused(),
		"windows_source":  unused(),
		"install_options": unused(),
	})
}

func openvoxParameters() parameters {
	return withCommon(parameters{
		"package":         packageName("openvox-agent"),
		"version":         version(),
		"collection":      text(`openvox[0-9]+`, "a collection such as openvox8", ""),
		"apt_source":      source("https://apt.voxpupuli.org"),
		"yum_source":      source("https://yum.voxpupuli.org"),
		"absolute_source": source(""),
		// The release package is always installed, which is the module's default.
		"force_release_package": flag("true"),
	})
}

func completePuppet(s settings) error {
	s["vendor"], s["package"], s["service"] = "puppet", "puppet-agent", "puppet"
	collection := s["collection"]
	s["collection"] = strings.Replace(collection, "core", "", 1)

	site, core := "https://%s.puppet.com", false
	switch {
	case strings.HasSuffix(collection, "-nightly"):
		site = "https://nightlies.puppet.com/%s"
	case collection != s["collection"]:
		site, core = "https://%s-puppetcore.puppet.com/public", true
	}
	mirrored := s["apt_source"]+s["yum_source"]+s["absolute_source"] != ""
	switch {
	case mirrored:
		s.addLogin("apt_source", "yum_source", "absolute_source")
	case !core:
		delete(s, "password") // the public repositories have no use for it
	case s["password"] == "":
		return fmt.Errorf("needs a 'password', your Puppet Core API key, for the collection %s", collection)
	}
	s.setDefault("apt_source", fmt.Sprintf(site, "apt"))
	s.setDefault("yum_source", fmt.Sprintf(site, "yum"))
	return nil
}

func completeOpenvox(s settings) error {
	s["vendor"] = "openvox"
	switch s["package"] {
	case "openvox-server":
		s["service"] = "puppetserver"
	case "openvoxdb":
		s["service"] = "puppetdb"
	default:
		s["service"] = "puppet"
	}
	// Unlike puppet_agent, this module takes any installed agent for "latest".
	if s["version"] == "latest" {
		delete(s, "version")
	}
	if major, _, dotted := strings.Cut(s["version"], "."); dotted {
		s.setDefault("collection", "openvox"+major)
	}
	s.setDefault("collection", "openvox8")
	return nil
}

func (s settings) setDefault(name, value string) {
	if s[name] == "" {
		s[name] = value
	}
}

// addLogin puts the hook's credentials into those of the named URLs that have none.
func (s settings) addLogin(names ...string) {
	for _, name := range names {
		address, err := url.Parse(s[name])
		if err == nil && address.Host != "" && address.User == nil && s["password"] != "" {
			address.User = url.UserPassword(s["username"], s["password"])
			s[name] = address.String()
		}
	}
}
