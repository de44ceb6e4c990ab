package puppet

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/rivet/rivet/internal/data"
)

// MaxCatalogBytes bounds one catalog, as JSON.
const MaxCatalogBytes = 128 << 20

// Catalog is one target's compiled manifest. It holds Sensitive values in clear.
type Catalog struct {
	// JSON is on one line.
	JSON json.RawMessage
	// Secrets are what eyaml and secret plugins decrypted for it. The list is not sent to the target.
	Secrets []string
	// Logs are the warnings and notices of loading the project, parsing the manifest and compiling.
	Logs []Log
}

// Stored is the form in which a catalog waits for its apply: its JSON, and a second line if it has secrets.
func (c Catalog) Stored() []byte {
	if len(c.Secrets) == 0 {
		return c.JSON
	}
	secrets, _ := data.Encode(c.Secrets) // Any strings can be encoded.
	return slices.Concat(c.JSON, []byte("\n"), secrets)
}

// ReadCatalog undoes Stored.
func ReadCatalog(stored []byte) (catalog Catalog, err error) {
	compiled, secrets, hasSecrets := bytes.Cut(stored, []byte("\n"))
	if catalog.JSON = compiled; hasSecrets {
		err = data.Decode(secrets, &catalog.Secrets)
	}
	return catalog, err
}
