package git

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

// inherited are names that build and test tools look for in every folder above
// their own. One above a checkout steers the guard from outside the tree.
var inherited = strings.Fields(`
	GNUmakefile makefile Makefile justfile Justfile .justfile Taskfile.yml Rakefile Gemfile
	go.work go.mod Cargo.toml rust-toolchain rust-toolchain.toml .cargo/config .cargo/config.toml
	node_modules package.json pnpm-workspace.yaml .npmrc .yarnrc .yarnrc.yml .pnp.cjs tsconfig.json
	.babelrc .mocharc.js .mocharc.json jest.config.js vitest.config.js vitest.config.ts eslint.config.js
	conftest.py pytest.ini .pytest.ini pyproject.toml setup.cfg tox.ini uv.toml .venv .python-version
	.mvn settings.gradle settings.gradle.kts Directory.Build.props Directory.Build.targets
	.tool-versions mise.toml .mise.toml .golangci.yml .golangci.yaml`)

// neutralFolder makes a temporary folder outside the work tree, with nothing
// inherited above it or, failing that, nothing that is as new as the job.
func (r *Repo) neutralFolder() (string, error) {
	problem := errors.New("every temporary folder is inside the work tree")
	for _, allowOld := range []bool{false, true} {
		for _, parent := range []string{os.TempDir(), "/tmp", "/var/tmp", r.scratch} {
			route, err := fspath.Follow(parent, fspath.OnDisk)
			if err != nil || !filepath.IsAbs(parent) || fspath.Inside(route.End, r.Top) {
				continue
			}
			if path := r.inheritedAbove(route.End, allowOld); path != "" {
				problem = fmt.Errorf("%q appeared or changed during the job and could steer the guard", path)
				continue
			}
			dir, err := os.MkdirTemp(route.End, "countersign-guard-")
			if err == nil {
				return dir, nil
			}
			problem = err
		}
	}
	return "", fmt.Errorf("no place for a clean checkout: %w; set TMPDIR to another folder", problem)
}

func (r *Repo) inheritedAbove(dir string, allowOld bool) string {
	for ; ; dir = filepath.Dir(dir) {
		for _, name := range inherited {
			path := filepath.Join(dir, name)
			if s := stampOf(path); s != (stamp{}) && (!allowOld || s.since(r.opened)) {
				return path
			}
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

// locators are the variables, beside those ending in PATH, by which tools find code.
var locators = []string{
	"MAKEFILES", "GOWORK", "VIRTUAL_ENV", "BASH_ENV", "ENV", "BUNDLE_GEMFILE", "RUBYLIB", "PERL5LIB", "GITHUB_WORKSPACE", "CI_PROJECT_DIR",
}

// Environment returns env for a command in c. Search paths that lead into the
// work tree, such as an activated .venv, lead into the checkout instead.
func (r *Repo) Environment(c *Checkout, env []string) []string {
	env = WithoutGit(env)
	for i, v := range env {
		name, value, _ := strings.Cut(v, "=")
		if !strings.HasSuffix(name, "PATH") && !slices.Contains(locators, name) {
			continue
		}
		paths := filepath.SplitList(value)
		for j, path := range paths {
			if route, err := fspath.Follow(path, fspath.OnDisk); err == nil && filepath.IsAbs(path) && !fspath.Inside(path, r.Top) {
				path = route.End
			}
			if rel, inside := fspath.Rel(path, r.Top); inside {
				paths[j] = filepath.Join(c.Top, rel)
			}
		}
		env[i] = name + "=" + strings.Join(paths, string(filepath.ListSeparator))
	}
	return env
}
