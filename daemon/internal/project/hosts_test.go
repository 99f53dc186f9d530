package project

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFindHosts(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{"package.json", `{"repository": {"url": "git+https://own.example/a"}, "dependencies": {"b": "file:x/y", "c": "../c"}}`, ""},
		{"package.json", `{"devDependencies": {"a": "git+https://u:p@git.example:8443/a.git"}}`, "git.example:8443"},
		{"package.json", `{"dependencies": {"a": "acme/a#v1"}}`, "codeload.github.com github.com"},
		{"package-lock.json", `{"resolved": "git+ssh://git@git.example/a", "x": {"resolved": "https://a.example"}}`, "git.example"},
		{"requirements-dev.txt", "# git+https://old.example/a\r\na @ git+https://Git.example/a@v1\r\n", "git.example"},
		{"Cargo.toml", "repository = 'https://own.example/a'\n[dependencies]\na = { git = 'https://git.example/a' }", "git.example"},
		{"Gemfile.lock", "GIT\n  remote: git@git.example:a/b.git\nGEM\n  remote: https://gems.example/\n", "git.example"},
		{".gitmodules", "[submodule \"a\"]\n\turl = ../a.git\n\turl = https://git.example/b", "forge.example git.example"},
		{".gitmodules", "url = /srv/a\nurl = http://127.0.0.1/a\nurl = http://localhost/a\nurl = work:a/b\nurl = https://*.example/a", ""},
		{".gitattributes", "*.bin filter=lfs\n", "forge.example"},
		{"go.mod", "module private.example/me\nrequire public.example/a v1.0.0\n", ""},
		{"go.mod", "module me\nrequire private.example/a v1.0.0\n", "private.example"},
	} {
		top := t.TempDir()
		if err := os.WriteFile(filepath.Join(top, c.file), []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		got := strings.Join(FindHosts(top, []string{c.file}, "git@forge.example:acme/shop.git", "private.example"), " ")
		if got != c.want {
			t.Errorf("%s with %q gives %q, want %q", c.file, c.text, got, c.want)
		}
	}
}
