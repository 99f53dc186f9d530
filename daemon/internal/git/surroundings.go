package git

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/countersign/countersign/daemon/durable"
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

// temporaryPrefix starts the name of a checkout's temporary folder, which its job keeps locked.
const temporaryPrefix = "countersign-checkout-"

// temporaryFolder makes and locks a folder outside the work tree, with nothing
// inherited above it or, failing that, nothing that is as new as the job.
func (r *Repo) temporaryFolder() (string, *os.File, error) {
	parents := []string{os.TempDir(), "/tmp", "/var/tmp", r.scratch}
	for _, parent := range slices.Compact(slices.Clone(parents)) {
		removeAbandoned(parent)
	}
	problem := errors.New("every temporary folder is inside the work tree")
	for _, allowOld := range []bool{false, true} {
		for _, parent := range parents {
			route, err := fspath.Follow(parent, fspath.OnDisk)
			if err != nil || !filepath.IsAbs(parent) || fspath.Inside(route.End, r.Top) {
				continue
			}
			if paths := r.inheritedAbove(route.End, allowOld); len(paths) > 0 {
				problem = fmt.Errorf("%q appeared or changed during the job and could steer the guard", paths[0])
				continue
			}
			dir, err := os.MkdirTemp(route.End, temporaryPrefix)
			if err != nil {
				problem = err
				continue
			}
			lock, err := os.Open(dir)
			if err == nil {
				_ = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX) // where there are no locks, nothing counts as abandoned
			}
			return dir, lock, err
		}
	}
	return "", nil, fmt.Errorf("no place for a clean checkout: %w; set TMPDIR to another folder", problem)
}

// removeAbandoned removes this user's checkouts whose job was killed. An empty one may be about to be locked.
func removeAbandoned(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), temporaryPrefix) {
			continue
		}
		dir, err := os.OpenFile(filepath.Join(parent, entry.Name()), os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
		if err != nil {
			continue
		}
		info, err := dir.Stat()
		names, _ := dir.Readdirnames(1)
		if err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Getuid() && len(names) > 0 && tryLock(dir) {
			_ = durable.RemoveAll(dir.Name()) // the next job tries again
		}
		_ = dir.Close()
	}
}

// NewAbove returns the files above the work tree that tools would obey, and that are as new as the job.
func (r *Repo) NewAbove() []string { return r.inheritedAbove(filepath.Dir(r.Top), true) }

func (r *Repo) inheritedAbove(dir string, allowOld bool) (paths []string) {
	for ; ; dir = filepath.Dir(dir) {
		for _, name := range inherited {
			path := filepath.Join(dir, name)
			if s := stampOf(path); s != (stamp{}) && (!allowOld || s.since(r.opened)) {
				paths = append(paths, path)
			}
		}
		if dir == filepath.Dir(dir) {
			return paths
		}
	}
}

// locators are the variables, beside those ending in PATH, by which tools find code.
var locators = []string{
	"GOWORK", "VIRTUAL_ENV", "BUNDLE_GEMFILE", "RUBYLIB", "PERL5LIB", "GITHUB_WORKSPACE", "CI_PROJECT_DIR",
}

// Environment returns env for a command in c. Search paths that lead into the
// work tree, such as an activated .venv, lead into the checkout instead.
func (r *Repo) Environment(c *Checkout, env []string) []string {
	env = WithoutGit(env)
	if c.Top == r.Top {
		return env
	}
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
