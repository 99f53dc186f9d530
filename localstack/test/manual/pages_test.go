// Package manual_test holds the README and docs/ to the product: it runs what
// they tell their readers to run, and checks their links, commands and flags.
package manual_test

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

const root = "../../.."

// A page is a Markdown file, named from the root.
type page struct {
	name                  string
	blocks                []block
	spans, links, anchors []string
}

// A block is fenced code. A comment "<!-- not run: REASON -->" above it excuses it from being run.
type block struct {
	language, code string
	line           int
	excused        bool
}

func (b block) runs() bool { return b.language == "sh" && !b.excused }

func pages(t *testing.T) (all []page) {
	top, _ := filepath.Glob(root + "/*.md")
	docs, _ := filepath.Glob(root + "/docs/*.md")
	if len(top) == 0 || len(docs) == 0 {
		t.Fatal("the manual is missing")
	}
	for _, file := range append(top, docs...) {
		all = append(all, parsePage(strings.TrimPrefix(file, root+"/"), must(os.ReadFile(file))))
	}
	return all
}

var (
	excuse      = regexp.MustCompile(`^<!-- not run: \S.* -->\s*$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func parsePage(name string, source []byte) page {
	p := page{name: name}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := node.(type) {
		case *ast.FencedCodeBlock:
			above, ok := n.PreviousSibling().(*ast.HTMLBlock)
			p.blocks = append(p.blocks, block{
				language: string(n.Language(source)), code: string(n.Lines().Value(source)),
				line:    1 + bytes.Count(source[:n.Lines().At(0).Start], []byte("\n")),
				excused: ok && excuse.Match(above.Lines().Value(source)),
			})
		case *ast.CodeSpan:
			p.spans = append(p.spans, strings.ReplaceAll(plain(n, source), "\n", " "))
		case *ast.Link:
			p.links = append(p.links, string(n.Destination))
		case *ast.Image:
			p.links = append(p.links, string(n.Destination))
		case *ast.Heading:
			p.anchors = append(p.anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(plain(n, source)), ""), " ", "-"))
		}
		return ast.WalkContinue, nil
	})
	return p
}

func plain(node ast.Node, source []byte) (all string) {
	if t, ok := node.(*ast.Text); ok {
		return string(t.Value(source))
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		all += plain(child, source)
	}
	return all
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
