// Package programs builds this checkout's programs for the tests, and gives them an environment to run in.
//
// Each program has one place in the user's cache folder, for each checkout. Test packages take turns to run
// `go build` on it, so the first one links it and the others find it up to date.
package programs

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

// A Program is a main package, named by its folder in the checkout.
type Program string

const (
	Countersign Program = "daemon/cmd/countersign"
	Local       Program = "localstack/cmd/countersign-local"
	Admin       Program = "infra/cmd/countersign-admin"
)

// Lambda is the function of that name, built for this machine.
func Lambda(name string) Program { return Program("functions/cmd/" + name) }

// Path returns the program's file, which is alone in its folder. It has the race detector if the test has.
//
// Call it from a test, not from TestMain: only then does a change to the program outdate the test's cached result.
func (p Program) Path(t testing.TB) string {
	t.Helper()
	return variant{p, raceDetector}.path(t)
}

// Shipped is [Program.Path] without the race detector, for tests that measure time or memory.
func (p Program) Shipped(t testing.TB) string {
	t.Helper()
	return variant{p, false}.path(t)
}

// SearchPath returns a value for PATH that finds these files before any other.
func SearchPath(files ...string) string {
	var dirs []string
	for _, file := range files {
		dirs = append(dirs, filepath.Dir(file))
	}
	return strings.Join(append(dirs, os.Getenv("PATH")), string(filepath.ListSeparator))
}

// Root returns the top folder of the checkout.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := root()
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// Fixtures returns the folder of outside test files, beside the checkout. It may not exist.
func Fixtures(t testing.TB) string {
	t.Helper()
	return filepath.Join(Root(t), "..", "shared", "fixtures")
}

var root = sync.OnceValues(func() (string, error) {
	return output(exec.Command("go", "list", "-m", "-f", "{{.Dir}}"))
})

type variant struct {
	program Program
	race    bool
}

// builds holds, for each variant, a function that builds it once in this process.
var builds sync.Map

func (v variant) path(t testing.TB) string {
	t.Helper()
	root := Root(t)
	once, _ := builds.LoadOrStore(v, sync.OnceValues(func() (string, error) { return v.build(root) }))
	file, err := once.(func() (string, error))()
	if err != nil {
		t.Fatalf("can't build %s: %v", v.program, err)
	}
	return file
}

func (v variant) build(root string) (string, error) {
	if err := v.readSources(root); err != nil {
		return "", err
	}
	dir, err := v.folder(root)
	if err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Unlock()
	file := filepath.Join(dir, "bin", path.Base(string(v.program)))
	cmd := v.goCommand(root, "build", "-ldflags=-s -w", "-o", file)
	// On one file system the new file arrives by a rename, so a test that is running never sees half of it.
	cmd.Env = append(cmd.Env, "GOTMPDIR="+dir)
	_, err = output(cmd)
	return file, err
}

// goCommand uses the flags of `make build` or of `go test -race`, so that it finds what they have compiled.
func (v variant) goCommand(root string, args ...string) *exec.Cmd {
	mode, cgo := "-trimpath", "0"
	if v.race {
		mode, cgo = "-race", "1"
	}
	cmd := exec.Command("go", append(args, mode, "-buildvcs=false", "-tags=lambda.norpc", "./"+string(v.program))...)
	cmd.Dir, cmd.Env = root, append(os.Environ(), "CGO_ENABLED="+cgo)
	return cmd
}

// readSources lists each folder that the program is made from. go test notes the size and time of every file in a
// folder that a test lists, and runs the test again when one of them changes.
func (v variant) readSources(root string) error {
	const format = `{{if and .Module .Module.Main}}{{.Dir}}/.{{range .EmbedFiles}}{{"\n"}}{{$.Dir}}/{{.}}{{end}}{{end}}`
	files, err := output(v.goCommand(root, "list", "-deps", "-f", format))
	if err != nil {
		return err
	}
	for file := range strings.SplitSeq(files, "\n") {
		if _, err := os.ReadDir(filepath.Dir(file)); err != nil {
			return err
		}
	}
	_, err = os.Stat(filepath.Join(root, "go.mod"))
	return err
}

// keepFor is how long a build outlasts its last use. Nothing else clears up after a checkout that is gone.
const keepFor = 24 * time.Hour

func (v variant) folder(root string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "countersign-tests")
	dir := filepath.Join(cache, fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, root, v))))
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.Chtimes(dir, time.Time{}, time.Now())); err != nil {
		return "", err
	}
	others, err := os.ReadDir(cache)
	for _, other := range others {
		if info, err := other.Info(); err == nil && time.Since(info.ModTime()) > keepFor {
			_ = os.RemoveAll(filepath.Join(cache, other.Name())) // the next run tries again
		}
	}
	return dir, err
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
