package modules

import (
	"fmt"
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
	for _, entry := range entries {
		author, name, qualified := strings.Cut(entry.Name(), "-")
		if !qualified {
			name = entry.Name()
		}
		if wanted := forgeAuthor(name); wanted != "" && (!qualified || author == wanted) {
			s.add(Module{Name: name, Dir: filepath.Join(dir, entry.Name()), Bundled: true})
		}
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

// Missing says that a module is not installed, and how to get it.
func Missing(name string) string {
	author := forgeAuthor(name)
	if author == "" {
		return fmt.Sprintf("The module %q is not on the modulepath. Check its name, or put it in the project's "+
			"modules directory; for one from the Forge, run `puppet module install AUTHOR-NAME --target-dir modules`.", name)
	}
	return fmt.Sprintf("The module %q is not on the modulepath. Run `puppet module install %s-%s --target-dir modules` "+
		"in the project.", name, author, name)
}

// forgeAuthor knows the modules that Bolt and OpenBolt bundle, and stdlib.
func forgeAuthor(name string) string {
	switch name {
	case "package", "service", "facts", "reboot", "puppet_conf", "puppet_agent", "stdlib",
		"ruby_task_helper", "python_task_helper", "bash_task_helper", "powershell_task_helper", "ruby_plugin_helper",
		"aws_inventory", "azure_inventory", "gcloud_inventory", "http_request", "pkcs7", "secure_env_vars",
		"terraform", "vault", "yaml", "scheduled_task",
		"augeas_core", "cron_core", "host_core", "mount_core", "selinux_core", "sshkeys_core", "yumrepo_core",
		"zfs_core", "zone_core":
		return "puppetlabs"
	case "openvox_bootstrap":
		return "puppet"
	}
	return ""
}
