package git

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/fspath"
)

// A Checkout is a fresh copy of a result's tree, in a repository of its own.
type Checkout struct {
	Top  string
	Dir  string // where the guard runs
	root string
}

// Checkout writes a tree to a new temporary folder, for a guard that runs in its folder dir. There
// the index is that tree, HEAD is the job's last commit and other refs are as before the job.
func (r *Repo) Checkout(ctx context.Context, result *Result, tree, dir string) (*Checkout, error) {
	root, err := r.neutralFolder()
	if err != nil {
		return nil, err
	}
	c := &Checkout{root: root, Top: filepath.Join(root, filepath.Base(r.Top))}
	c.Dir = filepath.Join(c.Top, dir)

	branch := "refs/heads/" + cmp.Or(r.Branch, "main")
	refs := map[string][]byte{"HEAD": []byte("ref: " + branch + "\n")}
	for _, name := range slices.Sorted(maps.Keys(r.Refs)) {
		refs["packed-refs"] = fmt.Appendf(refs["packed-refs"], "%s %s\n", r.Refs[r.Refs.Target(name)], name)
	}
	if result.Head != "" && r.Branch != "" {
		refs[branch] = []byte(result.Head + "\n")
	} else if result.Head != "" {
		refs["HEAD"] = []byte(result.Head + "\n")
	}
	g, err := r.linkedRepo(c.Top, refs, r.commonDir)
	if r.confine != nil {
		g.launch = r.confine(c.root)
	}
	if err == nil {
		err = r.populate(ctx, g, ".", tree)
	}
	if route, missing := fspath.Follow(c.Dir, fspath.OnDisk); err == nil && (missing != nil || route.End != c.Dir) {
		err = fmt.Errorf("the folder %q is not in the job's tree: it is empty, ignored or a link; "+
			"run from the top of the repository, or use --guard-in-place", dir)
	}
	if err != nil {
		_ = c.Remove()
		return nil, err
	}
	return c, nil
}

// linkedRepo makes an empty repository at top that reads the objects of others.
func (r *Repo) linkedRepo(top string, files map[string][]byte, commonDirs ...string) (program, error) {
	const alternates = "objects/info/alternates"
	for _, dir := range commonDirs {
		files[alternates] = append(files[alternates], quote(filepath.Join(dir, "objects"))+"\n"...)
	}
	gitDir := filepath.Join(top, ".git")
	return r.user.isolated(gitDir, top), r.writeGitDir(gitDir, files)
}

// populate checks out a tree, and the submodules that the user has checked out below dir.
func (r *Repo) populate(ctx context.Context, g program, dir, tree string) error {
	stored := func(item treeItem) bool { return item.mode != gitlinkMode }
	items, err := r.verifiedTree(ctx, g, tree, stored)
	if err != nil {
		return err
	}
	links := slices.DeleteFunc(items, stored)
	if _, err := g.text(ctx, "read-tree", "--reset", "-u", tree); err != nil || len(links) == 0 {
		return err
	}
	declared, err := g.lookup(ctx, "config", "-z", "--file", ".gitmodules", "--get-regexp", `^submodule\..*\.path$`)
	if err != nil {
		return err
	}
	for _, link := range links {
		path, commit, source := link.path, link.id, filepath.Join(dir, link.path)
		// No clone could fetch an undeclared repository, so it stays empty here too.
		if !strings.Contains(declared, ".path\n"+path+"\x00") || !exists(filepath.Join(r.Top, source, ".git")) {
			continue
		}
		if err := r.populateSubmodule(ctx, g, path, source, commit); err != nil {
			return fmt.Errorf("submodule %q: %w", source, err)
		}
	}
	return nil
}

func (r *Repo) populateSubmodule(ctx context.Context, parent program, path, source, commit string) error {
	commonDir, err := r.nested(source).commonDir(ctx)
	if err != nil {
		return err
	}
	g, err := r.linkedRepo(filepath.Join(parent.dir, path), map[string][]byte{"HEAD": []byte(commit + "\n")}, commonDir)
	if err != nil {
		return err
	}
	g.launch = parent.launch
	tree, err := r.treeOf(ctx, g, commit)
	if err != nil {
		return err
	}
	return r.populate(ctx, g, source, tree)
}

// Remove deletes the checkout.
func (c *Checkout) Remove() error { return durable.RemoveAll(c.root) }

// dependencyFolders are where package managers install into a project.
var dependencyFolders = []string{
	"node_modules", ".venv", "venv", "vendor", ".bundle", "bower_components", "deps", "Pods", ".tox", ".yarn", "__pypackages__",
}

// Ignored lists what the work tree has and a checkout lacks: only installed dependencies, if there are any.
func (r *Repo) Ignored(ctx context.Context) ([]string, error) {
	s, err := r.newStage(r.index)
	if err != nil {
		return nil, err
	}
	defer s.remove()
	ignored, err := s.list(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	other := func(path string) bool { return !slices.Contains(dependencyFolders, filepath.Base(path)) }
	if dependencies := slices.DeleteFunc(slices.Clone(ignored), other); len(dependencies) > 0 {
		return dependencies, err
	}
	return ignored, err
}

// HasSubmodules reports whether the tree had any before the job.
func (r *Repo) HasSubmodules() bool {
	return slices.ContainsFunc(r.before, func(e entry) bool { return strings.HasPrefix(e.object, gitlinkMode) })
}
