package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/daemon/durable"
)

// A copy is a folder that holds a tree's blobs as git stores them, and an index of them. Each is
// checked against its id as it is written, and no filter runs, so a copy depends on its tree alone.
// It lacks the files that git converts on checkout: convert adds those for each run of the guard.

// contents describe one repository's part of a copy.
type contents struct {
	Tree string
	// Conversion is a digest of all that decided which files are Converted.
	Conversion string
	// These give a path's object: the files that the copy lacks, the .gitattributes files, and the submodules.
	Converted, Attributes, Links map[string]Entry
	// Submodules are those of Links that have files.
	Submodules map[string]*contents
}

func newContents() *contents {
	return &contents{
		Converted: map[string]Entry{}, Attributes: map[string]Entry{}, Links: map[string]Entry{}, Submodules: map[string]*contents{},
	}
}

// A source is the repository, or a submodule, that a part of a copy comes from.
type source struct {
	Position
	// path is from the top of the work tree.
	path, commonDir string
	// tree may be a commit. needed, if set, is a folder that it must have.
	tree, needed string
	config       map[string]string
	// contents are kept in step with the copy.
	contents *contents
}

var errNoFolder = errors.New("is not in the job's tree: it is empty, ignored or a link; " +
	"run from the top of the repository, or use --guard-in-place")

// updateCopy brings the copy in dir to a source's tree. It returns that source and its submodules, at any depth.
func (r *Repo) updateCopy(ctx context.Context, dir string, s source) ([]source, error) {
	if err := os.MkdirAll(filepath.Join(dir, ".git"), folderMode); err != nil {
		return nil, err
	}
	if err := r.updateFiles(ctx, dir, s); err != nil {
		return nil, err
	}
	declared, err := r.declaredSubmodules(ctx, dir, s)
	if err != nil {
		return nil, err
	}
	sources, c := []source{s}, s.contents
	for _, name := range slices.Sorted(maps.Keys(c.Links)) {
		inner, from := filepath.Join(dir, name), filepath.Join(s.path, name)
		// No clone could fetch an undeclared repository, so it stays empty here too.
		if !slices.Contains(declared, name) || !exists(filepath.Join(r.Top, from, ".git")) {
			delete(c.Submodules, name)
			if err := errors.Join(durable.RemoveAll(inner), os.Mkdir(inner, folderMode)); err != nil {
				return nil, err
			}
			continue
		}
		if c.Submodules[name] == nil {
			c.Submodules[name] = newContents()
		}
		more, err := r.updateSubmodule(ctx, inner, source{path: from, tree: c.Links[name].ID, contents: c.Submodules[name]})
		if err != nil {
			return nil, fmt.Errorf("submodule %q: %w", from, err)
		}
		sources = append(sources, more...)
	}
	return sources, nil
}

// declaredSubmodules returns the paths that the tree's .gitmodules names.
func (r *Repo) declaredSubmodules(ctx context.Context, dir string, s source) (paths []string, err error) {
	if len(s.contents.Links) == 0 {
		return nil, nil
	}
	g, err := r.copyStage(dir, nil)
	if err != nil {
		return nil, err
	}
	defer g.remove()
	out, err := g.lookup(ctx, "config", "-z", "--file", ".gitmodules", "--get-regexp", `^submodule\..*\.path$`)
	for item := range strings.SplitSeq(out, "\x00") {
		_, name, _ := strings.Cut(item, "\n")
		paths = append(paths, name)
	}
	return paths, err
}

func (r *Repo) updateSubmodule(ctx context.Context, dir string, s source) ([]source, error) {
	g := r.nested(s.path)
	var config []string
	var calls errgroup.Group
	into(&calls, &s.commonDir, func() (string, error) { return g.commonDir(ctx) })
	into(&calls, &s.Refs, func() (Refs, error) { return g.refs(ctx) })
	into(&calls, &config, func() ([]string, error) { return g.list(ctx, "config", "--list", "--local", "-z") })
	if err := calls.Wait(); err != nil {
		return nil, err
	}
	s.Head, s.config = s.tree, parseConfig(config)
	return r.updateCopy(ctx, dir, s)
}

// updateFiles reads only the objects in which the source's tree differs from the copy's.
func (r *Repo) updateFiles(ctx context.Context, dir string, s source) error {
	store, err := r.reader(Files{"": {store: s.commonDir}})
	if err != nil {
		return err
	}
	objects, err := openObjects(ctx, store.program, store.remove)
	if err != nil {
		return err
	}
	defer objects.Close()
	from, fromErr := objects.Tree(s.contents.Tree)
	to, toErr := objects.Tree(s.tree)
	if err := errors.Join(fromErr, toErr); err != nil {
		return err
	}
	if s.needed != "" {
		if kind, err := to.Kind(s.needed); errors.Is(err, fs.ErrNotExist) || err == nil && kind != fs.ModeDir && kind != fs.ModeIrregular {
			return fmt.Errorf("the folder %q %w", s.needed, errNoFolder)
		}
	}
	changes, err := from.Diff(to)
	if err != nil {
		return err
	}
	if err := s.contents.follow(changes); err != nil {
		return err
	}
	s.contents.Tree = to.ID
	changes, err = r.findConverted(ctx, s.contents, to, changes)
	if err != nil {
		return err
	}
	if err := r.writeChanges(objects, dir, s.contents, changes); err != nil {
		return err
	}
	return r.indexChanges(ctx, dir, s.contents, changes)
}

// follow notes the changes to submodules and attributes, and refuses what git wouldn't check out.
func (c *contents) follow(changes []Change) error {
	for _, change := range changes {
		name, mode := change.Path, change.New.Mode
		if strings.Contains("/"+strings.ToLower(name)+"/", "/.git/") || mode != "" && !slices.Contains(fileModes, mode) {
			return fmt.Errorf("the tree holds %q, which git can't check out; run `git fsck`", name)
		}
		delete(c.Converted, name)
		delete(c.Attributes, name)
		delete(c.Links, name)
		if change.New.IsSubmodule() {
			c.Links[name] = change.New
			continue
		}
		delete(c.Submodules, name)
		if path.Base(name) == attributesFile && change.New.isFile() {
			c.Attributes[name] = change.New
		}
	}
	return nil
}

const (
	executableMode = "100755"
	// folderMode is git's own, which the umask narrows.
	folderMode = 0o777
)

var fileModes = []string{"100644", "100664", executableMode, ModeLink, gitlinkMode}

func (e Entry) isFile() bool { return strings.HasPrefix(e.Mode, "100") }

// writeChanges gives each changed file a new inode and the time of now, by which build caches know it has changed.
func (r *Repo) writeChanges(objects *Objects, dir string, c *contents, changes []Change) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	var files, links []Change
	for _, change := range changes {
		if change.Old.IsSubmodule() && change.New.IsSubmodule() {
			continue
		}
		if change.Old != (Entry{}) {
			if err := removeWithFolders(root, change.Path); err != nil {
				return err
			}
		}
		if _, converted := c.Converted[change.Path]; change.New.Mode == ModeLink {
			links = append(links, change)
		} else if change.New != (Entry{}) && !converted {
			files = append(files, change)
		}
	}
	// Links come last, so that no file is written through one where names ignore case.
	files = append(files, links...)
	var ids strings.Builder
	for _, change := range files {
		if !r.isLarge(change.Path, change.New.ID) && !change.New.IsSubmodule() {
			ids.WriteString(change.New.ID + "\n")
		}
	}
	// Git reads ahead meanwhile. If it fails, so does the reading of its answers.
	go func() { _, _ = io.WriteString(objects.requests, ids.String()) }()
	var made string
	for _, change := range files {
		if parent := path.Dir(change.Path); parent != made {
			made = parent
			if err := root.MkdirAll(parent, folderMode); err != nil {
				return err
			}
		}
		if err := r.writeEntry(objects, root, change.Path, change.New); err != nil {
			return err
		}
	}
	return nil
}

// removeWithFolders removes a path, and the folders that this leaves empty.
func removeWithFolders(root *os.Root, name string) error {
	if err := root.RemoveAll(name); err != nil {
		return err
	}
	for dir := path.Dir(name); dir != "." && root.Remove(dir) == nil; {
		dir = path.Dir(dir)
	}
	return nil
}

// writeEntry takes the next of git's answers, if the entry has a stored blob.
func (r *Repo) writeEntry(objects *Objects, root *os.Root, name string, e Entry) error {
	if e.IsSubmodule() {
		return root.Mkdir(name, folderMode)
	}
	fill := func(w io.Writer) error {
		if r.isLarge(name, e.ID) {
			return r.copyLarge(name, e.ID, w)
		}
		_, err := copyObject(objects.answers, e.ID, w)
		return err
	}
	if e.Mode == ModeLink {
		var target boundedBuffer
		if err := fill(&target); err != nil {
			return err
		}
		return root.Symlink(string(target.kept), name)
	}
	mode := fs.FileMode(0o666)
	if e.Mode == executableMode {
		mode = 0o777
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	return errors.Join(fill(file), file.Close())
}

// indexChanges has git note each new file's size and times, so that the guard's git needn't read it.
func (r *Repo) indexChanges(ctx context.Context, dir string, c *contents, changes []Change) error {
	if len(changes) == 0 {
		return nil
	}
	var removed, unwritten, written []string
	for _, change := range changes {
		if _, converted := c.Converted[change.Path]; converted || change.New.IsSubmodule() {
			unwritten = append(unwritten, change.New.Mode+" "+change.New.ID+"\t"+change.Path)
		} else if change.New == (Entry{}) {
			removed = append(removed, r.removal(change.Path))
		} else {
			written = append(written, change.Path)
			if change.Old.IsSubmodule() {
				removed = append(removed, r.removal(change.Path))
			}
		}
	}
	g, err := r.copyStage(dir, map[string][]byte{"info/attributes": []byte("* -text !eol !filter -ident !working-tree-encoding\n")})
	if err != nil {
		return err
	}
	defer g.remove()
	if err := g.update(ctx, append(removed, unwritten...), "--index-info"); err != nil {
		return err
	}
	return g.update(ctx, written, "--add", "--replace", "--info-only", "--stdin")
}

// copyStage returns a git for the files in dir that has no filter to run and none of the user's objects to read.
func (r *Repo) copyStage(dir string, files map[string][]byte) (stage, error) {
	folder, err := os.MkdirTemp(r.scratch, "git-")
	if err != nil {
		return stage{}, err
	}
	s := stage{r.user.isolated(folder, dir).with("GIT_INDEX_FILE=" + filepath.Join(dir, ".git", "index")), folder}
	if r.confine != nil {
		s.launch = r.confine(folder, dir)
	}
	all := map[string][]byte{alternatesFile: nil}
	maps.Copy(all, files)
	if err := writeGitFiles(folder, r.ownConfig(folder), all); err != nil {
		s.remove()
		return stage{}, err
	}
	return s, nil
}
