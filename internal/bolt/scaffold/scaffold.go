// Package scaffold starts a project, a plan or a policy. It never writes over a file.
package scaffold

import (
	"embed"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/fault"
)

//go:embed templates
var templates embed.FS

// fields are what the templates say.
type fields struct {
	Name, Script string
	Modules      []string
}

// create writes a file from a template. If it fails, it leaves none.
func create(path, name string, values fields) error {
	// In single quotes, neither kind of plan reads $ as the start of a variable.
	parsed := template.Must(template.New(name+".tmpl").Funcs(template.FuncMap{
		"scalar": yamlfile.Scalar,
		"yaml":   func(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" },
		"puppet": func(text string) string { return "'" + strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(text) + "'" },
	}).ParseFS(templates, "templates/"+name+".tmpl"))

	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return unwritable(path, err)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return unwritable(path, err)
	}
	if err := errors.Join(parsed.Execute(file, values), file.Close()); err != nil {
		return unwritable(path, errors.Join(err, os.Remove(path)))
	}
	return nil
}

func unwritable(path string, err error) error {
	return fault.New(fault.File, "Could not write %s: %v.", path, err).With("path", path)
}

// isTaken counts a link that leads nowhere.
func isTaken(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
