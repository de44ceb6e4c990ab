package plugin

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/textfile"
)

// resource is one instance in a Terraform state. Its key is type.name, with .index if it has one.
type resource struct {
	key        string
	attributes data.Map
}

type stateFile struct {
	Version int `json:"version"`
	// EncryptedData is all that OpenTofu writes when it encrypts a state.
	EncryptedData string `json:"encrypted_data"`

	// Resources is the layout since version 4.
	Resources []struct {
		Type      string `json:"type"`
		Name      string `json:"name"`
		Instances []struct {
			IndexKey   any      `json:"index_key"`
			Deposed    string   `json:"deposed"`
			Attributes data.Map `json:"attributes"`
			Flat       data.Map `json:"attributes_flat"`
		} `json:"instances"`
	} `json:"resources"`

	// Modules is the older layout.
	Modules []struct {
		Resources map[string]struct {
			Primary struct {
				Flat data.Map `json:"attributes"`
			} `json:"primary"`
		} `json:"resources"`
	} `json:"modules"`
}

func parseState(raw []byte) ([]resource, error) {
	text, err := textfile.UTF8(raw) // a state that was pulled in PowerShell is UTF-16
	if err != nil {
		return nil, err
	}
	var state stateFile
	switch err := data.Parse(text, &state); {
	case errors.Is(err, data.ErrTooManyValues):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("it is not a Terraform state: %w", err)
	case state.EncryptedData != "":
		return nil, errors.New("it is encrypted. Set `backend: remote`, so that OpenTofu reads it")
	case state.Version == 0:
		return nil, errors.New("it is not a Terraform state: it has no version")
	case state.Version < 4:
		return state.legacyResources(), nil
	}
	return state.resources(), nil
}

func (s stateFile) resources() (all []resource) {
	for _, declared := range s.Resources {
		for _, instance := range declared.Instances {
			if instance.Deposed != "" {
				continue // already replaced, and waiting to be destroyed
			}
			next := resource{key: declared.Type + "." + declared.Name, attributes: instance.Attributes}
			if instance.IndexKey != nil {
				next.key += fmt.Sprintf(".%v", instance.IndexKey)
			}
			if next.attributes == nil {
				next.attributes = expand(instance.Flat)
			}
			all = append(all, next)
		}
	}
	return all
}

// legacyResources are in key order, which is how Terraform wrote them.
func (s stateFile) legacyResources() (all []resource) {
	for _, module := range s.Modules {
		for _, key := range slices.Sorted(maps.Keys(module.Resources)) {
			all = append(all, resource{key: key, attributes: expand(module.Resources[key].Primary.Flat)})
		}
	}
	return all
}

// expand turns dotted keys into nested maps, without the "#" and "%" entries that give sizes.
func expand(flat data.Map) data.Map {
	root := data.Map{}
	for _, key := range slices.Sorted(maps.Keys(flat)) {
		steps := strings.Split(key, ".")
		parent, leaf := root, steps[len(steps)-1]
		for _, step := range steps[:len(steps)-1] {
			next, ok := parent[step].(data.Map)
			if !ok {
				next = data.Map{}
				parent[step] = next
			}
			parent = next
		}
		if leaf != "#" && leaf != "%" {
			parent[leaf] = flat[key]
		}
	}
	return root
}
