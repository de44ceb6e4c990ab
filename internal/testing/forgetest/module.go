package forgetest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Module is one version of a Puppet module.
type Module struct {
	// Name is OWNER/NAME.
	Name, Version string
	// Needs maps each dependency to its range of versions.
	Needs map[string]string
	// Files maps paths to contents. One that starts with #! is executable.
	Files map[string]string
	// Archive, if set, is served in place of the files.
	Archive []byte
}

func (m Module) slug() string    { return strings.Replace(m.Name, "/", "-", 1) }
func (m Module) release() string { return m.slug() + "-" + m.Version }

func (m Module) metadata() json.RawMessage {
	dependencies := []map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(m.Needs)) {
		dependencies = append(dependencies, map[string]string{"name": name, "version_requirement": m.Needs[name]})
	}
	owner, _, _ := strings.Cut(m.Name, "/")
	text, _ := json.Marshal(map[string]any{
		"name": m.slug(), "version": m.Version, "author": owner, "license": "Apache-2.0", "source": "",
		"summary": "The module " + m.Name, "dependencies": dependencies,
	})
	return text
}

func (m Module) files() map[string]string {
	files := map[string]string{"metadata.json": string(m.metadata())}
	maps.Copy(files, m.Files)
	return files
}

func modeOf(content string) int64 {
	if strings.HasPrefix(content, "#!") {
		return 0o755
	}
	return 0o644
}

func (m Module) pack() []byte {
	if m.Archive != nil {
		return m.Archive
	}
	files := m.files()
	entries := []Entry{{Header: tar.Header{Name: m.release() + "/", Typeflag: tar.TypeDir, Mode: 0o755}}}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		entries = append(entries, Entry{tar.Header{Name: m.release() + "/" + name, Mode: modeOf(files[name])}, files[name]})
	}
	return Pack(entries...)
}

// Entry is a member of an archive.
type Entry struct {
	tar.Header
	Content string
}

// Pack makes a .tar.gz. An entry whose Size is more than its content ends the archive there.
func Pack(entries ...Entry) []byte {
	var packed bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	archive := tar.NewWriter(zipped)
	// A buffer takes every write.
	for _, entry := range entries {
		entry.Size = max(entry.Size, int64(len(entry.Content)))
		_ = archive.WriteHeader(&entry.Header)
		_, _ = archive.Write([]byte(entry.Content))
	}
	_, _ = archive.Close(), zipped.Close()
	return packed.Bytes()
}
