package terraform

import (
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/rivet/rivet/internal/data"
)

// backend says where state is kept. Its Kind is empty when none is declared.
type backend struct {
	Kind     string   `json:"kind,omitempty"`
	Settings settings `json:"settings,omitempty"`
}

// settings holds a backend's values as text, with those of its workspaces block among them.
type settings map[string]string

// opaque stands for a value that only Terraform can work out, such as an object or a variable.
const opaque = "\x00"

// locates tells the settings that say which state is meant from credentials and tuning.
func locates(name string) bool {
	return slices.Contains([]string{
		"address", "bucket", "conn_str", "container_name", "hostname", "key", "name", "namespace", "organization", "path",
		"prefix", "schema_name", "secret_suffix", "storage_account_name", "workspace_dir", "workspace_key_prefix",
	}, name)
}

// locatingVariables lists the environment variables with which a backend finds its state, and
// decides where to work.
func locatingVariables(kind string) []string {
	return map[string][]string{
		"remote":     {forceLocal},
		"http":       {"TF_HTTP_ADDRESS", "TF_HTTP_LOCK_ADDRESS", "TF_HTTP_UNLOCK_ADDRESS"},
		"pg":         {"PG_CONN_STR", "PG_SCHEMA_NAME"},
		"cloud":      {"TF_CLOUD_HOSTNAME", "TF_CLOUD_ORGANIZATION", "TF_CLOUD_PROJECT", forceLocal},
		"consul":     {"CONSUL_HTTP_ADDR"},
		"kubernetes": {"KUBE_NAMESPACE", "KUBE_CTX"},
	}[kind]
}

// location merges settings, later ones winning, and keeps those that say which state is meant.
func location(layers ...settings) settings {
	merged := settings{}
	for _, layer := range layers {
		for name, value := range layer {
			if locates(name) && value != opaque {
				merged[name] = value
			}
		}
	}
	maps.DeleteFunc(merged, func(_, value string) bool { return value == "" })
	return merged
}

func (b backend) local() bool  { return b.Kind == "" || b.Kind == "local" }
func (b backend) hosted() bool { return b.Kind == "cloud" || b.Kind == "remote" }

// follows reports whether init set b up from a block that kept the state where declared does.
func (b backend) follows(declared backend, overrides settings) bool {
	for name, value := range location(declared.Settings) {
		if _, overridden := overrides[name]; !overridden && b.Settings[name] != value {
			return false
		}
	}
	return b.Kind == declared.Kind
}

// madeFrom reports whether init set b up from just these overrides. One setting more, such as an
// endpoint or a prefix, could mean another state.
func (b backend) madeFrom(declared backend, overrides settings) bool {
	for name, value := range overrides {
		if b.Settings[name] != value {
			return false
		}
	}
	for name := range b.Settings {
		_, inBlock := declared.Settings[name]
		if _, overridden := overrides[name]; !inBlock && !overridden {
			return false
		}
	}
	return b.follows(declared, overrides)
}

func backendSettings(body hcl.Body) settings {
	found := settings{}
	// Nested blocks are reported as errors, but the attributes beside them are still returned.
	all, _ := body.JustAttributes()
	for name, attribute := range all {
		value, _ := attribute.Expr.Value(nil)
		if text, err := convert.Convert(value, cty.String); err != nil || !text.IsKnown() {
			found[name] = opaque
		} else if !text.IsNull() {
			found[name] = text.AsString()
		}
	}
	for _, block := range blocks(body, "workspaces") {
		maps.Copy(found, backendSettings(block.Body))
	}
	return found
}

// recordName is the file in a data directory where init records the backend. It is not a state.
const recordName = "terraform.tfstate"

// recordedBackend reads such a record. A missing or damaged one names no backend.
func recordedBackend(record []byte) backend {
	var file struct {
		Backend struct {
			Type   string   `json:"type"`
			Config data.Map `json:"config"`
		} `json:"backend"`
	}
	if data.Decode(record, &file) != nil {
		return backend{}
	}
	recorded := backend{Kind: file.Backend.Type, Settings: settings{}}
	workspaces, nested := file.Backend.Config["workspaces"].(data.Map)
	if nested {
		delete(file.Backend.Config, "workspaces")
	}
	for name, value := range data.DeepMerge(file.Backend.Config, workspaces) {
		if value != nil {
			recorded.Settings[name] = fmt.Sprint(value)
		}
	}
	return recorded
}

// contentOf returns nothing for a file that cannot be read.
func contentOf(path string) []byte {
	content, _ := os.ReadFile(path)
	return content
}
