package toolchains

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing/fstest"

	"github.com/rogpeppe/go-internal/testscript"
)

// A registry has the package "greet" for npm, Go and pip. Under /private it wants a token.
type registry struct {
	files map[string]string

	mu     sync.Mutex
	served []string
}

type registryKey struct{}

func serveRegistry(env *testscript.Env) error {
	const goMod, wheel = "module example.com/greet\n", "greet-1.0-py3-none-any.whl"
	const versions = `{"name": "greet", "versions": {"1.0.0": {"version": "1.0.0", "dist": {"tarball": "HERE/-/greet-1.0.0.tgz"}}}}`
	tarball, err1 := tarOf(map[string]string{
		"package/package.json": `{"name": "greet", "version": "1.0.0"}`, "package/index.js": `module.exports = "hello"`,
	})
	module, err2 := zipOf(map[string]string{
		"example.com/greet@v1.0.0/go.mod": goMod, "example.com/greet@v1.0.0/greet.go": "package greet\nconst Word = `hello`\n",
	})
	built, err3 := zipOf(map[string]string{
		"greet.py":                     "word = 'hello'\n",
		"greet-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n",
		"greet-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"greet-1.0.dist-info/RECORD":   "",
	})
	r := &registry{files: map[string]string{
		"/npm/greet":                           versions,
		"/npm/greet/-/greet-1.0.0.tgz":         tarball,
		"/go/example.com/greet/@v/v1.0.0.info": `{"Version": "v1.0.0"}`,
		"/go/example.com/greet/@v/v1.0.0.mod":  goMod,
		"/go/example.com/greet/@v/v1.0.0.zip":  module,
		"/pip/greet/":                          fmt.Sprintf(`<!DOCTYPE html><a href="%[1]s">%[1]s</a>`, wheel),
		"/pip/greet/" + wheel:                  built,
	}}
	server := httptest.NewServer(r)
	env.Defer(server.Close)
	env.Values[registryKey{}] = r
	env.Setenv("REGISTRY", server.Listener.Addr().String())
	return errors.Join(err1, err2, err3)
}

func (r *registry) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	path, private := strings.CutPrefix(req.URL.Path, "/private")
	file, found := r.files[path]
	switch {
	case private != (req.Header.Get("Authorization") != ""): // so a login that should have been taken out fails the job too
		w.WriteHeader(http.StatusUnauthorized)
	case !found:
		w.WriteHeader(http.StatusNotFound)
	default:
		r.mu.Lock()
		r.served = append(r.served, req.URL.Path)
		r.mu.Unlock()
		_, _ = io.WriteString(w, strings.Replace(file, `"HERE/`, `"http://`+req.Host+req.URL.Path+"/", 1))
	}
}

func fetched(ts *testscript.TestScript, args []string) {
	r := ts.Value(registryKey{}).(*registry)
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.ContainsFunc(r.served, regexp.MustCompile(args[0]).MatchString) {
		ts.Fatalf("the registry served only %q", r.served)
	}
}

func tarOf(files map[string]string) (string, error) {
	tree := fstest.MapFS{}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text), Mode: 0o644}
	}
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	w := tar.NewWriter(zipped)
	err := errors.Join(w.AddFS(tree), w.Close(), zipped.Close())
	return out.String(), err
}

func zipOf(files map[string]string) (string, error) {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for name, text := range files {
		file, err := w.Create(name)
		if err == nil {
			_, err = io.WriteString(file, text)
		}
		if err != nil {
			return "", err
		}
	}
	err := w.Close()
	return out.String(), err
}
