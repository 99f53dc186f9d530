package layout

import (
	"fmt"
	"go/ast"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
)

const (
	module = "github.com/countersign/countersign"
	aws    = "github.com/aws"
)

// mayImport lists, for each top-level folder, the others that it and its tests may use.
var mayImport = map[string][]string{
	"shared":     {},
	"functions":  {"shared"},
	"daemon":     {"shared"},
	"infra":      {"shared", "functions"},
	"localstack": {"shared", "functions", "daemon", "infra"},
}

// impure are the ways out of the process, which shared/ does without. Its tests may read fixtures.
var impure = []string{"os", "net", "syscall", "io/ioutil", "log", "path/filepath", "crypto/tls", "database", "plugin"}

// pureLibraries are the only others that shared/ may use: a library could do the I/O for it.
var pureLibraries = []string{
	"github.com/go-json-experiment/json", "github.com/gowebpki/jcs", "github.com/oasisprotocol/curve25519-voi",
	"github.com/transparency-dev/formats", "golang.org/x/mod/sumdb/note", "golang.org/x/mod/sumdb/tlog", "golang.org/x/text",
}

func violations(files []source) (found []string) {
	for _, s := range files {
		for _, spec := range s.Imports {
			if why := objection(s, spec); why != "" {
				found = append(found, fmt.Sprintf("%s imports %s: %s", s.name, spec.Path.Value, why))
			}
		}
	}
	return found
}

func objection(s source, spec *ast.ImportSpec) string {
	pkg, _ := strconv.Unquote(spec.Path.Value)
	folder, _, _ := strings.Cut(s.name, "/")
	if ours, ok := strings.CutPrefix(pkg, module+"/"); ok {
		target, _, _ := strings.Cut(ours, "/")
		if target != folder && !slices.Contains(mayImport[folder], target) {
			return fmt.Sprintf("of our other folders, %s may import only %v", folder, mayImport[folder])
		}
	}
	switch {
	case under(pkg, aws) && (folder == "shared" || folder == "daemon"):
		return folder + " does without AWS"
	case pkg == "golang.org/x/sync/errgroup" && folder == "functions" && !s.isTest() && !under(s.name, "functions/internal/tasks"):
		return "use functions/internal/tasks, where a panic doesn't end the process"
	case folder != "shared", s.isTest(), pkg == "net/url":
		return ""
	case pkg == "net/http" && spec.Name == nil && onlyStatuses(s.File):
		return ""
	case under(pkg, impure...):
		return "shared does no I/O; take bytes or an io.Reader from the caller"
	case strings.Contains(pkg, ".") && !under(pkg, module) && !under(pkg, pureLibraries...):
		return "shared does no I/O; if this library does none, add it to pureLibraries"
	}
	return ""
}

// onlyStatuses reports whether a file takes nothing from net/http but status codes and their texts.
func onlyStatuses(file *ast.File) bool {
	for node := range ast.Preorder(file) {
		if use, ok := node.(*ast.SelectorExpr); ok {
			if pkg, ok := use.X.(*ast.Ident); ok && pkg.Name == "http" && !strings.HasPrefix(use.Sel.Name, "Status") {
				return false
			}
		}
	}
	return true
}

func TestTreeKeepsTheImportRules(t *testing.T) {
	files := sources(t, os.DirFS(root))
	if len(files) < len(mayImport) {
		t.Fatalf("read %d files", len(files))
	}
	for _, violation := range violations(files) {
		t.Error(violation)
	}
}

// linked returns every package that is linked into some others on a system.
func linked(t *testing.T, system string, patterns ...string) []string {
	list := exec.Command("go", append([]string{"list", "-deps"}, patterns...)...)
	list.Dir, list.Env, list.Stderr = root, append(os.Environ(), "GOOS="+system, "CGO_ENABLED=0"), t.Output()
	out, err := list.Output()
	deps := strings.Fields(string(out))
	if err != nil || !slices.Contains(deps, module+"/shared/record") {
		t.Fatalf("go list gave %d packages: %v", len(deps), err)
	}
	return deps
}

func TestNoLibraryBringsAWSToTheHost(t *testing.T) {
	for _, system := range []string{"linux", "darwin"} {
		for _, pkg := range linked(t, system, "./daemon/...", "./shared/...") {
			if under(pkg, aws) {
				t.Errorf("on %s, daemon or shared depends on %s", system, pkg)
			}
		}
	}
}

func TestOfTheFunctionsOnlyTheAPILinksTheIdentityLibrary(t *testing.T) {
	for _, pkg := range linked(t, "linux", "./daemon/cmd/...", "./functions/cmd/keys", "./functions/cmd/sweep", "./functions/cmd/webhook") {
		if under(pkg, "github.com/coreos/go-oidc", "github.com/go-jose") {
			t.Errorf("a program that checks no identity links %s", pkg)
		}
	}
}

func TestNoProgramLinksAnEmulatorOrAFaultInjector(t *testing.T) {
	for _, pkg := range linked(t, "linux", "./daemon/cmd/...", "./functions/cmd/...", "./infra/cmd/...", "./localstack/cmd/...") {
		if under(pkg, "testing", "github.com/sivchari/kumo", module+"/functions/table/intercept") {
			t.Errorf("a program that ships links %s", pkg)
		}
	}
}

func TestEachRuleCatchesItsBreach(t *testing.T) {
	for _, c := range []struct {
		file, imports, uses string
		want                int
	}{
		{"shared/a/a.go", module + "/daemon/client", "", 1},
		{"daemon/a/a_test.go", module + "/localstack/internal/awstest", "", 1},
		{"daemon/a/a_darwin.go", module + "/functions/table", "", 1},
		{"functions/a/a.go", module + "/infra/admin", "", 1},
		{"infra/a/a.go", module + "/daemon/client", "", 1},
		{"elsewhere/a.go", module + "/shared/wire", "", 1},
		{"daemon/a/a.go", aws + "/aws-sdk-go-v2/aws", "", 1},
		{"shared/a/a.go", "os/exec", "", 1},
		{"shared/a/a.go", "net", "", 1},
		{"shared/a/a.go", "github.com/gofrs/flock", "", 1},
		{"shared/a/a.go", module + "/shared/record", "", 0},
		{"shared/a/a_test.go", aws + "/smithy-go", "", 1},
		{"functions/a/a.go", module + "/daemon/client", "", 1},
		{"functions/a/a.go", "golang.org/x/sync/errgroup", "", 1},
		{"events/a.go", module + "/functions/api", "", 1},
		{"shared/a/a.go", "net/http", "var _ = http.Get", 1},
		{"shared/a/a.go", "net/http", "var _ = http.StatusText", 0},
		{"shared/a/a_test.go", "os", "", 0},
		{"infra/a/a.go", module + "/functions/table", "", 0},
	} {
		text := fmt.Sprintf("package a\nimport %q\n%s", c.imports, c.uses)
		found := violations(sources(t, fstest.MapFS{c.file: {Data: []byte(text)}}))
		if len(found) != c.want {
			t.Errorf("%s importing %s: got %q, want %d", c.file, c.imports, found, c.want)
		}
	}
}
