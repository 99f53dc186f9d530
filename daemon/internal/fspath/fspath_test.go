package fspath

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestRel(t *testing.T) {
	for _, c := range []struct{ path, dir, want string }{
		{"/a/b", "/a", "b"}, {"/a", "/a", "."}, {"/a/", "/a", "."}, {"/a/b", "/a/", "b"}, {"/a", "/", "a"}, {"/", "/", "."},
		{"/a/x/../b", "/a", "b"}, {"/a/..b", "/a", "..b"}, {"a/b", "a", "b"}, {"a/b", ".", "a/b"},
		{"/ab", "/a", ""}, {"/a/../b", "/a", ""}, {"/", "/a", ""}, {"a", "/", ""}, {"/a", "", ""}, {"", "", ""}, {"../../a", "..", ""},
	} {
		if got, inside := Rel(c.path, c.dir); got != c.want || inside != (c.want != "") || inside != Inside(c.path, c.dir) {
			t.Errorf("Rel(%q, %q) = %q, %v; want %q", c.path, c.dir, got, inside, c.want)
		}
	}
}

func TestFollowEndsWhereTheKernelDoes(t *testing.T) {
	// So deep that no run of ".." leaves the test's own folder, and meets another program's files.
	top := Real(t.TempDir()) + "/1/2/3/4/5"
	if err := os.MkdirAll(top+"/a/b", 0o700); err != nil {
		t.Fatal(err)
	}
	for link, target := range map[string]string{"l": "a/b", "a/l": "../l/..", "a/b/l": top + "/a", "b": "nowhere"} {
		if err := os.Symlink(target, filepath.Join(top, link)); err != nil {
			t.Fatal(err)
		}
	}
	random, names, found := rand.New(rand.NewPCG(1, 2)), []string{"a", "b", "l", "l", "..", ".", ""}, 0
	for range 2000 {
		path := top
		for range 1 + random.IntN(5) {
			path += "/" + names[random.IntN(len(names))]
		}
		want, wantErr := filepath.EvalSymlinks(path)
		route, err := Follow(path, OnDisk)
		if errors.Is(err, fs.ErrNotExist) != (wantErr != nil) || wantErr == nil && route.End != want {
			t.Fatalf("%s: got %q, %v; want %q, %v", path, route.End, err, want, wantErr)
		}
		if err == nil && len(route.Links) > 0 {
			found++
		}
	}
	if found < 100 {
		t.Errorf("only %d paths led through a link", found)
	}
}

func TestFollowNamesEachLinkAndEndsALoop(t *testing.T) {
	links := map[string]string{"/x": "y/z", "/y": "/real", "/loop": "loop"}
	readlink := func(path string) (string, error) { return links[path], nil }
	route, err := Follow("/x/file", readlink)
	if err != nil || route.End != "/real/z/file" || len(route.Links) != 2 || route.Links[0] != (Link{"/x", "file"}) ||
		!strings.HasPrefix(route.Links[1].Rest, "z/file") {
		t.Errorf("got %+v, %v", route, err)
	}
	if _, err := Follow("/loop", readlink); !errors.Is(err, syscall.ELOOP) {
		t.Errorf("a loop gave %v", err)
	}
}
