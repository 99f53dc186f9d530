// Package layout holds the tree to the rules that the linter can't: who may import what, who may run git,
// and what the header of an if or a switch may do.
package layout

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"
)

const root = "../../.."

// A source is a parsed Go file, and its path in the tree.
type source struct {
	*ast.File
	name      string
	positions *token.FileSet
}

func (s source) at(node ast.Node) string { return s.positions.Position(node.Pos()).String() }

func (s source) isTest() bool { return strings.HasSuffix(s.name, "_test.go") }

// sources reads the files rather than asking the compiler, so that those for other systems count too.
func sources(t *testing.T, tree fs.FS) (all []source) {
	t.Helper()
	positions := token.NewFileSet()
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch base := path.Base(name); {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (base[0] == '.' || base == "testdata" || base == "node_modules"):
			return fs.SkipDir
		case path.Ext(name) != ".go":
			return nil
		}
		text, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(positions, name, text, parser.SkipObjectResolution)
		all = append(all, source{file, name, positions})
		return err
	})
	if err != nil || len(all) == 0 {
		t.Fatalf("read %d files: %v", len(all), err)
	}
	return all
}

func under(pkg string, parents ...string) bool {
	return slices.ContainsFunc(parents, func(parent string) bool { return pkg == parent || strings.HasPrefix(pkg, parent+"/") })
}
