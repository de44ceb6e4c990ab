package terraform

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclparse"
)

// rootModule is the little that Rivet reads of a configuration. Mistakes in the files are left
// for Terraform to report.
type rootModule struct {
	backend       backend
	usesModules   bool
	usesProviders bool
	// earlyVariables are needed to load the configuration or the state at all.
	earlyVariables bool
	// ephemeralVariables are left out of a saved plan.
	ephemeralVariables bool
}

// NeedsInit reports whether the directory plainly lacks something that init supplies. Finer
// cases, such as one more module, show as the cause NeedsInit when a step fails.
func (c Config) NeedsInit() bool {
	module := c.readModule()
	return module.usesModules && !exists(c.dataPath("modules")) ||
		module.usesProviders && !exists(c.dataPath("providers")) ||
		module.backend.kind != "" && !c.savedBackend().has(module.backend.kind, c.backendOverrides())
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// dataPath names a file in the directory that init fills.
func (c Config) dataPath(name string) string {
	return filepath.Join(absolute(c.Dir, cmp.Or(os.Getenv("TF_DATA_DIR"), ".terraform")), name)
}

func (c Config) readModule() (module rootModule) {
	for _, path := range c.sourceFiles() {
		body := parse(path)
		for _, block := range blocks(body, "terraform") {
			for _, declared := range blocks(block.Body, "backend", "type") {
				module.backend = backend{kind: declared.Labels[0], settings: backendSettings(declared.Body)}
			}
			for _, declared := range blocks(block.Body, "cloud") {
				module.backend = backend{kind: "cloud", settings: backendSettings(declared.Body)}
			}
			module.usesProviders = module.usesProviders || len(blocks(block.Body, "required_providers")) > 0
		}
		for _, block := range append(blocks(body, "resource", "type", "name"), blocks(body, "data", "type", "name")...) {
			module.usesProviders = module.usesProviders || !strings.HasPrefix(block.Labels[0], "terraform_")
		}
		module.usesModules = module.usesModules || len(blocks(body, "module", "name")) > 0
		module.earlyVariables = module.earlyVariables || hasEarlyVariables(body)
		module.ephemeralVariables = module.ephemeralVariables || len(attributes(blocks(body, "variable", "name"), "ephemeral")) > 0
	}
	return module
}

func hasEarlyVariables(body hcl.Body) bool {
	early := attributes(blocks(body, "module", "name"), "source", "version")
	early = append(early, attributes(blocks(body, "provider", "name"), "for_each")...)
	for _, block := range blocks(body, "terraform") {
		if len(blocks(block.Body, "encryption")) > 0 {
			return true
		}
		for _, declared := range append(blocks(block.Body, "backend", "type"), blocks(block.Body, "cloud")...) {
			all, _ := declared.Body.JustAttributes()
			early = slices.AppendSeq(early, maps.Values(all))
		}
	}
	return len(attributes(blocks(body, "variable", "name"), "const")) > 0 ||
		slices.ContainsFunc(early, func(attribute *hcl.Attribute) bool { return len(attribute.Expr.Variables()) > 0 })
}

func (c Config) isOpenTofu() bool {
	return strings.Contains(filepath.Base(c.Binary), "tofu") || strings.Contains(filepath.Base(realPath(c.Binary)), "tofu")
}

// sourceFiles lists the configuration's files, with those that override others last.
func (c Config) sourceFiles() []string {
	extensions := []string{".tf"}
	if c.isOpenTofu() {
		extensions = append(extensions, ".tofu")
	}
	entries, _ := os.ReadDir(c.Dir)
	var plain, overrides []string
	for _, entry := range entries {
		name, path := strings.TrimSuffix(entry.Name(), ".json"), filepath.Join(c.Dir, entry.Name())
		switch extension := filepath.Ext(name); {
		case strings.HasPrefix(name, ".") || !slices.Contains(extensions, extension):
		case strings.HasSuffix("_"+name, "_override"+extension):
			overrides = append(overrides, path)
		default:
			plain = append(plain, path)
		}
	}
	return append(plain, overrides...)
}

func parse(path string) hcl.Body {
	read := hclparse.NewParser().ParseHCLFile
	if filepath.Ext(path) == ".json" {
		read = hclparse.NewParser().ParseJSONFile
	}
	if file, _ := read(path); file != nil && file.Body != nil {
		return file.Body
	}
	return hcl.EmptyBody()
}

func blocks(body hcl.Body, kind string, labels ...string) hcl.Blocks {
	content, _, _ := body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: kind, LabelNames: labels}}})
	return content.Blocks
}

// attributes returns the blocks' attributes that have one of the names.
func attributes(within hcl.Blocks, names ...string) (found []*hcl.Attribute) {
	var schema hcl.BodySchema
	for _, name := range names {
		schema.Attributes = append(schema.Attributes, hcl.AttributeSchema{Name: name})
	}
	for _, block := range within {
		content, _, _ := block.Body.PartialContent(&schema)
		found = slices.AppendSeq(found, maps.Values(content.Attributes))
	}
	return found
}
