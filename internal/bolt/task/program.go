package task

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/rivet/rivet/internal/bolt/modules"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/textfile"
)

// maxShipped bounds the files of one implementation, which are held in memory.
const maxShipped = 256 << 20

// program is an implementation with the task's settings folded in and its files located.
type program struct {
	name         string
	requirements []string
	input        InputMethod
	remote       bool
	// installed says that other files ship too, so all keep their module paths.
	installed bool
	// sources are the executable and then the rest, as they are here.
	sources []shipped
	// files returns the executable and then the rest, reading them on first use.
	files func() ([]job.File, error)
}

// shipped is a file here and its path in the job's directory.
type shipped struct {
	source, destination string
	info                fs.FileInfo
}

func (d tasksDir) program(set *modules.Set, metadata Metadata, implementation Implementation, source metadataFile) (*program, error) {
	p := &program{
		name:         implementation.Name,
		requirements: implementation.Requirements,
		input:        cmp.Or(implementation.InputMethod, metadata.InputMethod, inputBoth),
		remote:       *cmp.Or(implementation.Remote, &metadata.Remote),
	}
	if !slices.Contains([]InputMethod{inputBoth, inputStdin, inputEnvironment, inputPowerShell}, p.input) {
		return nil, source.errorNear(string(p.input), "The input_method %q must be stdin, environment, both or powershell.", p.input)
	}
	if !slices.Contains(d.files, p.name) || filepath.Ext(p.name) == ".json" {
		return nil, source.errorNear(p.name, "The implementation %q is not an executable in %s.", p.name, d.path)
	}
	var files []shipped
	for _, entry := range slices.Concat([]string{path.Join(d.module.Name, "tasks", p.name)}, implementation.Files, metadata.Files) {
		found, err := locate(set, entry)
		if err != nil {
			return nil, source.errorNear(entry, "It needs %q. %v", entry, err)
		}
		files = append(files, found...)
	}
	if p.installed = len(implementation.Files)+len(metadata.Files) > 0; !p.installed {
		files[0].destination = p.name
	}
	p.sources = files
	p.files = sync.OnceValues(func() ([]job.File, error) { return readShipped(source.task, files) })
	return p, nil
}

// File is one of a task's files, as `task show` lists them.
type File struct {
	Name string `json:"name"`
	Path string `json:"path"`
}

// Files lists the executables, and then the files that they need.
func (t *Task) Files() (files []File) {
	for _, p := range t.programs {
		files = append(files, File{p.name, p.sources[0].source})
	}
	for _, p := range t.programs {
		for _, needed := range p.sources[1:] {
			if file := (File{needed.destination, needed.source}); !slices.Contains(files, file) {
				files = append(files, file)
			}
		}
	}
	return files
}

// locate expands one entry of "files".
func locate(set *modules.Set, entry string) ([]shipped, error) {
	parts := strings.Split(entry, "/")
	if len(parts) < 2 || !slices.Contains([]string{"files", "lib", "scripts", "tasks"}, parts[1]) || slices.Contains(parts, "..") {
		return nil, fault.New(Invalid, "Write it as MODULE/files/PATH (or lib, scripts or tasks), without \"..\".")
	}
	module, ok := set.Get(parts[0])
	if !ok {
		return nil, fault.New(Invalid, "%s", modules.Missing(parts[0]))
	}
	source := filepath.Join(module.Dir, filepath.Join(parts[1:]...))
	info, err := os.Stat(source)
	switch wantDir := strings.HasSuffix(entry, "/"); {
	case err != nil:
		return nil, fault.New(Invalid, "That file is missing or unreadable: %v.", err)
	case info.IsDir() && !wantDir:
		return nil, fault.New(Invalid, "That is a directory, so end it with a slash.")
	case info.IsDir():
		return locateTree(source, entry)
	case wantDir || !info.Mode().IsRegular():
		return nil, fault.New(Invalid, "It must be a directory with a trailing slash, or a regular file without one.")
	}
	return []shipped{{source, path.Clean(entry), info}}, nil
}

// locateTree leaves out dotfiles. It follows links to files but not to directories, as Bolt does.
func locateTree(root, prefix string) (files []shipped, err error) {
	err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("%s: %w", root, err)
		}
		if name != "." && strings.HasPrefix(entry.Name(), ".") {
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		source := filepath.Join(root, name)
		if info, err := os.Stat(source); err == nil && info.Mode().IsRegular() {
			files = append(files, shipped{source, path.Join(prefix, name), info})
		}
		return nil
	})
	return files, err
}

func readShipped(taskName string, list []shipped) ([]job.File, error) {
	var files []job.File
	var size int64
	seen := map[string]bool{}
	for _, file := range list {
		if seen[file.destination] {
			continue
		}
		seen[file.destination] = true
		if size += file.info.Size(); size > maxShipped {
			return nil, fault.New(fault.Limit, "With %s, the files of the task %s exceed %d MiB. Send large files with `file upload`.",
				file.source, taskName, maxShipped>>20)
		}
		content, err := os.ReadFile(file.source)
		if err != nil {
			return nil, fault.New(fault.File, "Could not read a file of the task %s: %v.", taskName, err)
		}
		files = append(files, job.File{Path: file.destination, Content: content, Executable: file.info.Mode()&0o100 != 0})
	}
	files[0].Executable = true
	// Helpers of a script that was saved on Windows were saved the same way. Other files are data.
	if Mend(&files[0]) {
		for i := range files {
			if path.Ext(files[i].Path) == ".sh" {
				Mend(&files[i])
			}
		}
	}
	return slices.Clip(files), nil
}

// Mend makes a script that was saved on Windows runnable, and reports whether it had to.
func Mend(file *job.File) bool {
	if path.Ext(file.Path) == ".ps1" {
		return false
	}
	text := textfile.Decode(file.Content)
	if bytes.IndexByte(text, 0) >= 0 {
		return false // a compiled program, or a script that carries an archive
	}
	if bytes.HasSuffix(firstLine(text), []byte("\r")) {
		text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	}
	changed := !bytes.Equal(text, file.Content)
	file.Content = text
	return changed
}

func firstLine(text []byte) []byte {
	line, _, _ := bytes.Cut(text, []byte("\n"))
	return line
}
