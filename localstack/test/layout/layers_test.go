package layout

import (
	"go/ast"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
)

// layers are daemon's folders, from the top down. A package may import those of its own layer and below,
// and one in a subfolder belongs to its top folder.
var layers = [][]string{
	{"cmd"},
	{"cli"},
	{"internal/gateway", "internal/evidence"},
	{"internal/host"},
	{"internal/job", "internal/session", "internal/hook", "internal/witness", "internal/outbox"},
	{
		"internal/integrity", "internal/audit", "internal/git", "internal/agent",
		"internal/suite", "internal/trail", "internal/toolchain", "internal/project", "client",
	},
	{"internal/state", "internal/redact", "internal/escape", "internal/fspath", "internal/jsonedit", "durable"},
}

// forLocalstack is all that localstack may import of daemon. Tests get the rest by running the program.
var forLocalstack = []string{"daemon/client", "daemon/durable"}

// depth returns the layer of a folder under daemon, counted from the top, or -1.
func depth(folder string) int {
	return slices.IndexFunc(layers, func(layer []string) bool { return under(strings.TrimPrefix(folder, "daemon/"), layer...) })
}

func layerBreaches(s source) (found []string) {
	folder := path.Dir(s.name)
	inDaemon := under(folder, "daemon")
	if inDaemon && depth(folder) < 0 {
		return []string{s.name + ": its folder is in no layer; add it to layers, and to docs/architecture.md"}
	}
	for _, spec := range s.Imports {
		pkg, _ := strconv.Unquote(spec.Path.Value)
		target := strings.TrimPrefix(pkg, module+"/")
		switch {
		case !under(target, "daemon"):
		case inDaemon && depth(target) < depth(folder):
			found = append(found, s.at(spec)+": imports point down, and "+target+" is not in this layer or below it")
		case under(folder, "localstack") && !slices.Contains(forLocalstack, target):
			found = append(found, s.at(spec)+": of daemon, localstack may import only "+strings.Join(forLocalstack, " and "))
		}
	}
	return found
}

// gitRuns finds where the host's code names git as a program: to os/exec, or at the head of an Argv.
// Tests may run it to make their repositories.
func gitRuns(s source) (found []string) {
	if !under(s.name, "daemon") || under(s.name, "daemon/internal/git") || s.isTest() {
		return nil
	}
	for node := range ast.Preorder(s.File) {
		var program []ast.Expr
		switch node := node.(type) {
		case *ast.CallExpr:
			if function, ok := node.Fun.(*ast.SelectorExpr); ok && isNamed(function.X, "exec") {
				program = node.Args
			}
		case *ast.KeyValueExpr:
			if isNamed(node.Key, "Argv") {
				program = []ast.Expr{node.Value}
			}
		}
		if slices.ContainsFunc(program, namesGit) {
			found = append(found, s.at(node)+": only daemon/internal/git runs git, since it alone turns off what a repository could plant")
		}
	}
	return found
}

func isNamed(e ast.Expr, name string) bool {
	ident, ok := e.(*ast.Ident)
	return ok && ident.Name == name
}

func namesGit(e ast.Expr) bool {
	for node := range ast.Preorder(e) {
		if literal, ok := node.(*ast.BasicLit); ok {
			text, _ := strconv.Unquote(literal.Value) // a number gives ""
			if first, _, _ := strings.Cut(text, " "); path.Base(first) == "git" {
				return true
			}
		}
	}
	return false
}

func TestDaemonKeepsItsLayers(t *testing.T) {
	for _, s := range sources(t, os.DirFS(root)) {
		for _, problem := range append(layerBreaches(s), gitRuns(s)...) {
			t.Error(problem)
		}
	}
}

func TestWhatBreaksTheLayers(t *testing.T) {
	imports := func(pkg string) string { return "import " + strconv.Quote(module+"/"+pkg) }
	for _, c := range []struct {
		file, text string
		want       int
	}{
		{"daemon/internal/evidence/a.go", imports("daemon/cli/console"), 1},
		{"daemon/internal/git/a.go", imports("daemon/internal/job/proc"), 1},
		{"daemon/internal/job/sandbox/a_test.go", imports("daemon/internal/host"), 1},
		{"daemon/durable/a.go", imports("daemon/client"), 1},
		{"daemon/cli/a.go", imports("daemon/internal/unlisted"), 1},
		{"daemon/internal/unlisted/a.go", "", 1},
		{"daemon/internal/github/a.go", "", 1},
		{"daemon/a.go", "", 1},
		{"daemon/cli/a.go", imports("daemon/client"), 0},
		{"daemon/cli/a.go", imports("shared/verify"), 0},
		{"daemon/internal/hook/policy/a.go", imports("daemon/internal/job/proc"), 0},
		{"daemon/internal/host/a.go", imports("daemon/internal/state"), 0},
		{"localstack/test/a/a_test.go", imports("daemon/cli"), 1},
		{"localstack/server/a.go", imports("daemon/durable"), 0},
		{"daemon/cli/a.go", `var _ = exec.CommandContext(ctx, "git", "status")`, 1},
		{"daemon/cli/a.go", `var _, _ = exec.LookPath("git")`, 1},
		{"daemon/cli/a.go", `var _ = exec.Command("/usr/bin/git")`, 1},
		{"daemon/cli/a.go", `var _ = exec.Command("sh", "-c", "git status")`, 1},
		{"daemon/cli/a.go", `var _ = proc.Step{Argv: append([]string{"git"}, args...)}`, 1},
		{"daemon/cli/a.go", `var _ = filepath.Join(scratch, "git")`, 0},
		{"daemon/cli/a_test.go", `var _ = exec.Command("git", "init")`, 0},
		{"daemon/internal/git/a.go", `var _, _ = exec.LookPath("git")`, 0},
	} {
		s := sources(t, fstest.MapFS{c.file: {Data: []byte("package a\n" + c.text)}})[0]
		if found := append(layerBreaches(s), gitRuns(s)...); len(found) != c.want {
			t.Errorf("%s with %s: got %q, want %d", c.file, c.text, found, c.want)
		}
	}
}
