package terraform

import (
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
	// sound is false if a file has a mistake that may hide some of the rest.
	sound         bool
	openTofu      bool
	backend       backend
	usesModules   bool
	usesProviders bool
	// earlyVariables are needed to load the configuration or the state at all.
	earlyVariables bool
	// ephemeralVariables are left out of a saved Terraform plan.
	ephemeralVariables bool
}

func (c Config) readModule() rootModule {
	module := rootModule{sound: true, openTofu: c.isOpenTofu()}
	for _, path := range c.sourceFiles() {
		body, sound := parse(path, contentOf(path))
		module.sound = module.sound && sound
		for _, block := range blocks(body, "terraform") {
			for _, declared := range blocks(block.Body, "backend", "type") {
				module.backend = backend{Kind: declared.Labels[0], Settings: backendSettings(declared.Body)}
			}
			for _, declared := range blocks(block.Body, "cloud") {
				module.backend = backend{Kind: "cloud", Settings: backendSettings(declared.Body)}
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

func parse(path string, content []byte) (body hcl.Body, sound bool) {
	read := hclparse.NewParser().ParseHCL
	if filepath.Ext(path) == ".json" {
		read = hclparse.NewParser().ParseJSON
	}
	if file, problems := read(content, path); file != nil && file.Body != nil {
		return file.Body, !problems.HasErrors()
	}
	return hcl.EmptyBody(), false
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
