package modules

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"
)

// gemModules matches the gem's modules below a package's prefix, a system prefix or a GEM_HOME.
const gemModules = "{lib/ruby/gems/*/gems,lib/gems/*/gems,gems}/{bolt,openbolt}-[0-9]*/modules"

// bundledDirs returns the module directories of every installed Bolt or OpenBolt, beginning
// with the one that `bolt` runs.
func bundledDirs() []string {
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
