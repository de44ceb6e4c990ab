package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

type tier string

const (
	fast tier = "fast"
	slow tier = "slow"
)

// slowHelpers are the packages that give a test a lab, PostgreSQL or the built programs.
var slowHelpers = []string{"/internal/testing/labtest", "/internal/testing/pgtest", "/internal/testing/built", "/e2e/harness"}

// usesSlowHelper is mentioned in place of any of them. No identifier is spelled so.
const usesSlowHelper = "slow helper"

var testName = regexp.MustCompile(`^(Test|Fuzz|Example)($|\P{Ll})`)

// mentions maps each name that a package's test files declare to the names in its declaration.
// Things of one name count as one, which can only make a test slow.
type mentions map[string]map[string]bool

// sortTests gives the tier of each test in a directory.
func sortTests(dir string) (map[string]tier, error) {
	files, err := filepath.Glob(filepath.Join(dir, "*_test.go"))
	if err != nil {
		return nil, err
	}
	all, tests := mentions{}, map[string]tier{}
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		all.addFile(file)
		for _, declaration := range file.Decls {
			if f, ok := declaration.(*ast.FuncDecl); ok && f.Recv == nil && testName.MatchString(f.Name.Name) && f.Name.Name != "TestMain" {
				tests[f.Name.Name] = fast
			}
		}
	}
	for name := range tests {
		if all.leadsToSlowHelper(name, map[string]bool{}) {
			tests[name] = slow
		}
	}
	return tests, nil
}

func (m mentions) addFile(file *ast.File) {
	helpers := helperNames(file)
	for _, declaration := range file.Decls {
		switch declaration := declaration.(type) {
		case *ast.FuncDecl:
			m.add(declaration.Name, declaration, helpers)
		case *ast.GenDecl:
			for _, spec := range declaration.Specs {
				switch spec := spec.(type) {
				case *ast.TypeSpec:
					m.add(spec.Name, spec, helpers)
				case *ast.ValueSpec:
					for _, name := range spec.Names {
						m.add(name, spec, helpers)
					}
				}
			}
		}
	}
}

// helperNames are what a file calls the slow helpers that it imports.
func helperNames(file *ast.File) (names []string) {
	for _, spec := range file.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value) // It has been parsed.
		if !slices.ContainsFunc(slowHelpers, func(helper string) bool { return strings.HasSuffix(imported, helper) }) {
			continue
		}
		if spec.Name != nil {
			imported = spec.Name.Name
		}
		names = append(names, path.Base(imported))
	}
	return names
}

func (m mentions) add(name *ast.Ident, declaration ast.Node, helpers []string) {
	if name.Name == "_" {
		return
	}
	if m[name.Name] == nil {
		m[name.Name] = map[string]bool{}
	}
	for node := range ast.Preorder(declaration) {
		if word, ok := node.(*ast.Ident); ok {
			m[name.Name][word.Name] = true
			if slices.Contains(helpers, word.Name) {
				m[name.Name][usesSlowHelper] = true
			}
		}
	}
}

func (m mentions) leadsToSlowHelper(name string, seen map[string]bool) bool {
	if seen[name] {
		return false
	}
	seen[name] = true
	return name == usesSlowHelper || slices.ContainsFunc(slices.Collect(maps.Keys(m[name])), func(next string) bool {
		return m.leadsToSlowHelper(next, seen)
	})
}
