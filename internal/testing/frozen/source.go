package frozen

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Package pins the package under test in testdata/frozen.json: the JSON of the values' types, and
// the text of its exported constants. It fails if a struct with JSON tags has been left out.
func Package(t *testing.T, values map[string]any) {
	t.Helper()
	pins, reached := Pins{}, map[reflect.Type]bool{}
	for label, value := range values {
		pins[label] = reflect.TypeOf(value)
		reach(pins[label], reached)
	}
	names := map[string]bool{}
	for kind := range reached {
		names[kind.String()] = true
	}
	for _, file := range sources(t) {
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.TypeSpec:
				assert.True(t, !hasJSONTags(node) || names[file.Name.Name+"."+node.Name.Name], "add %s to this test's values", node.Name)
			case *ast.GenDecl:
				for _, text := range constants(node) {
					pins["constant "+text] = nil
				}
			}
		}
	}
	Check(t, "testdata/frozen.json", pins)
}

func sources(t *testing.T) (files []*ast.File) {
	paths, err := filepath.Glob("*.go")
	require.NoError(t, err)
	for _, path := range paths {
		if !strings.HasSuffix(path, "_test.go") {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			require.NoError(t, err)
			files = append(files, file)
		}
	}
	return files
}

func hasJSONTags(spec *ast.TypeSpec) bool {
	structure, isStruct := spec.Type.(*ast.StructType)
	return isStruct && spec.Name.IsExported() && slices.ContainsFunc(structure.Fields.List, func(field *ast.Field) bool {
		return field.Tag != nil && strings.Contains(field.Tag.Value, "json:")
	})
}

func constants(declaration *ast.GenDecl) (texts []string) {
	for _, spec := range declaration.Specs {
		if spec, ok := spec.(*ast.ValueSpec); ok && declaration.Tok == token.CONST {
			for i, value := range spec.Values {
				if literal, ok := value.(*ast.BasicLit); ok && literal.Kind == token.STRING && spec.Names[i].IsExported() {
					text, _ := strconv.Unquote(literal.Value) // It has been parsed.
					texts = append(texts, text)
				}
			}
		}
	}
	return texts
}

func reach(kind reflect.Type, reached map[reflect.Type]bool) {
	if reached[kind] {
		return
	}
	reached[kind] = true
	switch kind.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		reach(kind.Elem(), reached)
	case reflect.Struct:
		for field := range kind.Fields() {
			reach(field.Type, reached)
		}
	}
}
