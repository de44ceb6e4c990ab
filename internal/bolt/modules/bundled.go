package modules

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// UserBundle is the directory for this user's copies of the modules that Bolt bundles. It need not
// exist, and is empty for a user who has no home.
func UserBundle() string {
	data := os.Getenv("XDG_DATA_HOME")
	if !filepath.IsAbs(data) { // XDG's rule for a relative path is to ignore it
		home, err := os.UserHomeDir()
		if err != nil {
			return ""
		}
		data = filepath.Join(home, ".local/share")
	}
	return filepath.Join(data, "rivet/modules")
}

// distributionDirs are where system packages put modules.
var distributionDirs = []string{
	"/usr/share/puppet/modules", "/usr/share/puppet/modules.available", "/usr/share/puppet/vendor_modules",
	"/opt/puppetlabs/puppet/vendor_modules",
}

// scanDistribution takes only what Bolt bundles, since a project may count on nothing else. Debian
// names a module's directory AUTHOR-NAME.
func (s *Set) scanDistribution(dir string) {
	entries, _ := os.ReadDir(dir)
	shelf := Shelf{Dir: dir}
	for _, entry := range entries {
		author, name, qualified := strings.Cut(entry.Name(), "-")
		if !qualified {
			name = entry.Name()
		}
		if wanted := forgeAuthor(name); wanted != "" && (!qualified || author == wanted) {
			s.add(&shelf, Module{Name: name, Dir: filepath.Join(dir, entry.Name()), Bundled: true})
		}
	}
	if shelf.Modules != nil {
		s.shelves = append(s.shelves, shelf)
	}
}

// gemModules matches the gem's modules below a package's prefix, a system prefix or a GEM_HOME.
const gemModules = "{lib/ruby/gems/*/gems,lib/gems/*/gems,gems}/{bolt,openbolt}-[0-9]*/modules"

// boltDirs returns the module directories of every installed Bolt or OpenBolt, beginning
// with the one that `bolt` runs.
func boltDirs() []string {
	prefixes := []string{"/opt/puppetlabs/bolt", "/usr/local", "/var"}
	if command, err := exec.LookPath("bolt"); err == nil {
		if program, err := filepath.EvalSymlinks(command); err == nil {
			prefixes = slices.Insert(prefixes, 0, filepath.Dir(filepath.Dir(program)))
		}
	}
	var dirs []string
	for _, prefix := range prefixes {
		matches, _ := doublestar.Glob(os.DirFS(prefix), gemModules) // fails only for a bad pattern
		for _, match := range slices.Backward(matches) {            // later releases first
			if dir := filepath.Join(prefix, match); !slices.Contains(dirs, dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}

// Release is a version of a Forge module.
type Release struct{ Owner, Name, Version string }

// Bundle lists the modules that Bolt 4.0 bundles and Rivet does not build in, which `module install`
// fetches into UserBundle.
func Bundle() (bundle []Release) {
	for _, name := range slices.Sorted(maps.Keys(fetched)) {
		bundle = append(bundle, Release{Owner: forgeAuthor(name), Name: name, Version: fetched[name]})
	}
	return bundle
}

var fetched = map[string]string{
	"stdlib": "9.6.0", "puppet_conf": "2.0.0",

	"augeas_core": "1.5.0", "cron_core": "1.3.0", "host_core": "1.3.0", "mount_core": "1.3.0", "scheduled_task": "4.0.0",
	"selinux_core": "1.4.0", "sshkeys_core": "2.5.0", "yumrepo_core": "2.1.0", "zfs_core": "1.6.1", "zone_core": "1.2.0",

	"bash_task_helper": "2.1.1", "powershell_task_helper": "0.1.0", "python_task_helper": "0.5.0",
	"ruby_plugin_helper": "0.2.0", "ruby_task_helper": "0.6.1",

	"aws_inventory": "0.7.0", "azure_inventory": "0.5.0", "gcloud_inventory": "0.3.0",
	"http_request": "0.3.1", "secure_env_vars": "0.2.0", "vault": "0.4.0",
}

// replaced are the bundled modules for which Rivet has tasks, plans or a plugin of its own.
var replaced = []string{"facts", "package", "pkcs7", "puppet_agent", "reboot", "service", "terraform", "yaml"}

// forgeAuthor knows the modules that Bolt and OpenBolt bundle.
func forgeAuthor(name string) string {
	switch {
	case fetched[name] != "" || slices.Contains(replaced, name):
		return "puppetlabs"
	case name == "openvox_bootstrap":
		return "puppet"
	}
	return ""
}

// AddCommand is the command that makes a module one of the project's own.
func AddCommand(name string) string {
	return fmt.Sprintf("`starter module add %s/%s`", cmp.Or(forgeAuthor(name), "OWNER"), name)
}

// Missing says that a module is not installed, and how to get it.
func Missing(name string) string {
	absent := fmt.Sprintf("The module %q is not on the modulepath. ", name)
	switch {
	case fetched[name] != "":
		return absent + "Run `starter module install`, which fetches puppetlabs/" + name + " and the other modules that Bolt bundles."
	case forgeAuthor(name) != "":
		return absent + "Run " + AddCommand(name) + ", or `starter module install` if the project lists it."
	}
	return absent + "Check its name. Run `starter module install` if the project lists it, and otherwise " + AddCommand(name) +
		", or put it in the project's modules directory."
}

// Advice says how to get a name that a module was expected to define. It is empty if no other copy
// of the module would be likelier to.
func (s *Set) Advice(name string) string {
	if s == nil {
		return Missing(name)
	}
	switch module, ok := s.byName[name]; {
	case !ok:
		return s.Missing(name)
	case module.Builtin && forgeAuthor(name) != "":
		if _, hasWhole := s.Installed().Get(name); !hasWhole {
			return fmt.Sprintf("Rivet builds in only a part of the module %q. For the rest, run %s.", name, AddCommand(name))
		}
	case module.Bundled && fetched[name] != "" && filepath.Dir(module.Dir) != UserBundle():
		return fmt.Sprintf("The module %q in %s may be too old. Run `starter module install`, which fetches version %s.", name, module.Dir, fetched[name])
	}
	return ""
}
