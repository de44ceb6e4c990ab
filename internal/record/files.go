package record

import (
	"encoding/json"
	"io/fs"
	"unicode/utf8"

	"github.com/rivet/rivet/internal/data"
)

// FileEntry is one file or directory of an upload or download. Path is relative, starts with the
// source's own name, and need not be UTF-8.
type FileEntry struct {
	Path string      `json:"path"`
	Mode fs.FileMode `json:"mode"`
	Size int64       `json:"size,omitempty"`
	// Digest is the XXH64 of an uploaded file. Without one, only its size is checked.
	Digest string `json:"digest,omitempty"`
	// Blob names the content in the store. Without one, the name is made from Path.
	Blob string `json:"blob,omitempty"`
}

type plainEntry FileEntry

// storedEntry also has the bytes of a path that a JSON string cannot hold.
type storedEntry struct {
	plainEntry
	RawPath []byte `json:"raw_path,omitempty"`
}

// MarshalJSON keeps every byte of the path.
func (e FileEntry) MarshalJSON() ([]byte, error) {
	stored := storedEntry{plainEntry: plainEntry(e)}
	if !utf8.ValidString(e.Path) {
		stored.RawPath = []byte(e.Path)
	}
	return data.Encode(stored)
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (e *FileEntry) UnmarshalJSON(text []byte) error {
	var stored storedEntry
	err := json.Unmarshal(text, &stored)
	if *e = FileEntry(stored.plainEntry); stored.RawPath != nil {
		e.Path = string(stored.RawPath)
	}
	return err
}
