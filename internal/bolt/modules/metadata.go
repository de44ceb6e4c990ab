package modules

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/textfile"
)

// MetadataFile is where a module describes itself.
const MetadataFile = "metadata.json"

// Metadata is what a module says of itself.
type Metadata struct {
	// Name is OWNER-NAME or OWNER/NAME.
	Name         string       `json:"name"`
	Version      string       `json:"version"`
	Summary      string       `json:"summary"`
	Dependencies []Dependency `json:"dependencies"`
	Systems      []System     `json:"operatingsystem_support"`
	// Raw is the whole file, and nil for a module without one.
	Raw json.RawMessage `json:"-"`
}

// Dependency is a module that another needs.
type Dependency struct {
	Name        string `json:"name"`
	Requirement string `json:"version_requirement"`
	// OldRequirement is how the earliest modules spell it.
	OldRequirement string `json:"versionRequirement"`
}

// Versions is the range that will do. Empty means any.
func (d Dependency) Versions() string { return cmp.Or(d.Requirement, d.OldRequirement) }

// System is an operating system that a module supports.
type System struct {
	Name     string `json:"operatingsystem"`
	Releases any    `json:"operatingsystemrelease"`
}

// ReadMetadata reads the metadata of the module in dir, which need have none.
func ReadMetadata(dir string) (Metadata, error) {
	path := filepath.Join(dir, MetadataFile)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return Metadata{}, nil
	}
	raw, err := textfile.ReadBytes(path)
	if err != nil {
		return Metadata{}, err
	}
	return ParseMetadata(path, raw)
}

// ParseMetadata reads a metadata.json, which errors call name.
func ParseMetadata(name string, raw []byte) (metadata Metadata, err error) {
	if metadata.Raw, err = textfile.Named(name, raw); err != nil {
		return Metadata{}, err
	}
	if err := data.Parse(metadata.Raw, &metadata); err != nil {
		return Metadata{}, fault.New("bolt/metadata-parse-error", "%s is not a module's metadata: %s.", name, data.Explain(string(metadata.Raw), err))
	}
	return metadata, nil
}
