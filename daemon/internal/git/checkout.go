package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/fspath"
)

// CheckoutOptions say what to check out, and how.
type CheckoutOptions struct {
	Tree string
	// Dir is where the guard runs, from the top.
	Dir string
	// Mount returns a launcher whose programs find a view at the work tree's path, and may write
	// some more folders. Without it the checkout goes in a temporary folder.
	Mount func(v View, writable ...string) Launcher
	// Full asks for a folder of the checkout's own, with no layer.
	Full bool
	// InPlace gives the checkout the work tree's ignored files.
	InPlace bool
}

// A View is what a sandbox mounts for a checkout.
type View struct {
	// Files goes at the work tree's path. Writes go to Layer if there is one, and else to Files.
	Files, Layer string
	// Stores are folders to show read-only, by the path to show them at.
	Stores map[string]string
	// Hidden are the repository's git folder and its other work trees.
	Hidden []string
}

// A Checkout is a tree's files, in a repository of their own.
type Checkout struct {
	// Top and Dir, where the guard runs, are as the guard sees them.
	Top, Dir string
	View     View

	// folder is all that goes with the checkout, and lock keeps other jobs from its files.
	folder string
	lock   *os.File
}

// Checkout gives a tree to a guard. There the index is that tree, HEAD is the
// job's last commit on the job's branch, and other refs are as before the job.
func (r *Repo) Checkout(ctx context.Context, result *Result, o CheckoutOptions) (*Checkout, error) {
	if o.InPlace && o.Mount != nil && !o.Full {
		// No overlay can lie on a work tree with a mount in it, for one. A copy always works.
		if c, err := r.checkoutBy(ctx, result, o, r.layOverWorkTree); err == nil || ctx.Err() != nil {
			return c, err
		}
	}
	return r.checkoutBy(ctx, result, o, r.clone)
}

type checkoutMethod func(context.Context, *Checkout, *Result, CheckoutOptions) error

func (r *Repo) checkoutBy(ctx context.Context, result *Result, o CheckoutOptions, fill checkoutMethod) (_ *Checkout, err error) {
	c := &Checkout{Top: r.Top}
	if o.Mount == nil {
		c.folder, c.lock, err = r.temporaryFolder()
		c.Top = filepath.Join(c.folder, "tree", filepath.Base(r.Top))
	} else {
		// Not in the scratch folder itself, which any filter can write.
		c.folder, err = os.MkdirTemp(fspath.Real(filepath.Dir(r.scratch)), "checkout-")
	}
	if err != nil {
		return nil, err
	}
	c.Dir = filepath.Join(c.Top, o.Dir)
	if err := fill(ctx, c, result, o); err != nil {
		return nil, errors.Join(err, c.Remove())
	}
	return c, nil
}

// clone fills a checkout from the repository's objects.
func (r *Repo) clone(ctx context.Context, c *Checkout, result *Result, o CheckoutOptions) error {
	job := source{path: ".", commonDir: r.commonDir, tree: o.Tree, needed: o.Dir, config: r.config}
	job.Position = Position{Refs: r.Refs, Head: result.Head, Branch: result.Branch}
	sources, err := r.provideFiles(ctx, c, job, o)
	if err != nil {
		return err
	}
	if err := r.writeClones(c, sources, o.Mount != nil); err != nil {
		return err
	}
	if o.InPlace {
		if err := r.copyIgnored(ctx, c.View.Files, sources); err != nil {
			return fmt.Errorf("copying the ignored files: %w", err)
		}
	} else {
		c.View.Hidden = r.otherViews()
	}
	for _, s := range sources {
		top := filepath.Join(c.Top, s.path)
		g := r.user.isolated(filepath.Join(top, ".git"), top)
		if o.Mount != nil {
			g.launch = o.Mount(c.View)
		}
		if err := convert(ctx, g, s.contents, filepath.Join(cmp.Or(c.View.Layer, c.View.Files), s.path)); err != nil {
			return err
		}
	}
	return nil
}

// provideFiles takes a pristine copy if it may, and else writes every file.
func (r *Repo) provideFiles(ctx context.Context, c *Checkout, job source, o CheckoutOptions) ([]source, error) {
	if o.Mount != nil && !o.Full && !o.InPlace {
		if p, ok := r.takePristine(); ok {
			c.lock, c.View.Files, c.View.Layer = p.lock, p.files(), filepath.Join(c.folder, "layer")
			return r.updatePristine(ctx, p, job)
		}
	}
	c.View.Files = filepath.Join(c.folder, "tree", filepath.Base(r.Top))
	job.contents = newContents()
	return r.updateCopy(ctx, c.View.Files, job)
}

// otherViews returns the folders, beside the work tree, that hold what a clone would lack.
func (r *Repo) otherViews() []string {
	dirs := []string{fspath.Real(r.commonDir)}
	for _, w := range r.worktreesBefore {
		// A job can list any folder as a worktree, but it can't make one point back.
		link, _ := readFile(filepath.Join(w.top, ".git"), maxSettings)
		target := absolute(w.top, strings.TrimSpace(strings.TrimPrefix(string(link), "gitdir: ")))
		if filepath.Join(w.top, ".git") == w.gitDir || fspath.Real(target) == fspath.Real(w.gitDir) {
			dirs = append(dirs, fspath.Real(w.top))
		}
	}
	userHome := fspath.Real(r.user.getenv("HOME"))
	return slices.DeleteFunc(dirs, func(dir string) bool { return fspath.Inside(dir, r.Top) || fspath.Inside(userHome, dir) })
}

// Remove deletes all that the guard wrote, and lets another job have the pristine copy.
func (c *Checkout) Remove() error {
	if c.lock != nil {
		defer func() { _ = c.lock.Close() }()
	}
	return durable.RemoveAll(c.folder)
}

// dependencyFolders are where package managers install into a project.
var dependencyFolders = []string{
	"node_modules", ".venv", "venv", "vendor", ".bundle", "bower_components", "deps", "Pods", ".tox", ".yarn", "__pypackages__",
}

// Ignored lists what the work tree has and a checkout lacks: only installed dependencies, if there are any.
func (r *Repo) Ignored(ctx context.Context) ([]string, error) {
	ignored, err := r.ignored(ctx, r.strays(r.before))
	other := func(path string) bool { return !slices.Contains(dependencyFolders, filepath.Base(path)) }
	if dependencies := slices.DeleteFunc(slices.Clone(ignored), other); len(dependencies) > 0 {
		return dependencies, err
	}
	return ignored, err
}

// ignored lists what git ignores under the index from before the job, with a folder for all that is in it.
func (r *Repo) ignored(ctx context.Context, strays []string) ([]string, error) {
	if len(strays) == 0 {
		return nil, nil
	}
	s, err := r.newStage(r.index)
	if err != nil {
		return nil, err
	}
	defer s.remove()
	return s.ignored(ctx, strays)
}

func (g program) ignored(ctx context.Context, among []string) ([]string, error) {
	return g.listAmong(ctx, among, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
}

// HasSubmodules reports whether the tree had any before the job.
func (r *Repo) HasSubmodules() bool {
	return slices.ContainsFunc(r.before, func(e entry) bool { return strings.HasPrefix(e.object, gitlinkMode) })
}

// PathsBefore lists the files that the work tree had before the job, but for those that git ignores.
func (r *Repo) PathsBefore() []string {
	paths := make([]string, len(r.before))
	for i, e := range r.before {
		paths[i] = e.path
	}
	return paths
}
