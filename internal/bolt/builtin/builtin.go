// Package builtin holds the modules that Rivet brings with it, and lays them out as files for
// Puppet and the task code to read.
package builtin

import (
	"embed"
	"io/fs"
	"path"
	"strings"
	"sync"
)

//go:embed modules shared
var content embed.FS

// Script returns one of the scripts that the install hooks and the tasks share.
func Script(name string) ([]byte, error) { return content.ReadFile("shared/" + name) }

// shared says which of those scripts each module finds in its files/rivet. Each has its own copy,
// since a project may replace any one of the modules.
var shared = map[string][]string{
	"package": {"common.sh", "task.rb"}, "service": {"common.sh", "task.rb"},
	"puppet_agent": {"common.sh", "vendor.sh"},
}

// files maps each path below the modulepath to its text.
var files = sync.OnceValue(func() map[string][]byte {
	all := map[string][]byte{}
	// What is embedded can always be read.
	_ = fs.WalkDir(content, "modules", func(name string, entry fs.DirEntry, _ error) error {
		if !entry.IsDir() {
			all[strings.TrimPrefix(name, "modules/")], _ = content.ReadFile(name)
		}
		return nil
	})
	for module, scripts := range shared {
		for _, script := range scripts {
			all[path.Join(module, "files/rivet", script)], _ = Script(script)
		}
	}
	return all
})

// Names lists the built-in modules.
func Names() (names []string) {
	entries, _ := content.ReadDir("modules")
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}
