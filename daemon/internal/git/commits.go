package git

import (
	"context"
	"fmt"
	"hash"
	"io"
	"os"
	"path"
	"slices"
	"strings"
)

// The modes that git gives a file.
const (
	ModePlain      = "100644"
	ModeExecutable = "100755"
	ModeLink       = "120000"
)

// A File is one path of a commit.
type File struct {
	Mode, ID string
	store    string // the git folder that holds its object
}

// Files are a commit's files by their paths from the top of the work tree.
type Files map[string]File

// Resolve returns the commit that rev names, or "" if it names none. Like
// [Repo.SymbolicRef], it reads the user's git folder, so call it before the agent starts.
func (r *Repo) Resolve(ctx context.Context, rev string) (string, error) {
	if rev == r.Base {
		return rev, nil
	}
	return r.user.commitID(ctx, rev)
}

// SymbolicRef returns the ref that name stands for, or "".
func (r *Repo) SymbolicRef(ctx context.Context, name string) (string, error) {
	return r.user.lookup(ctx, "symbolic-ref", "--quiet", name)
}

// Shallow reports whether the repository's history is cut short.
func (r *Repo) Shallow() bool { return len(r.settings.files["shallow"]) > 0 }

// Omitted reports whether a sparse checkout had left a path out before the job.
func (r *Repo) Omitted(path string) bool {
	was, unwatched := r.unwatched[path]
	return r.settings.sparse && unwatched && was == stamp{}
}

// KeepsModes reports whether git believes the work tree's executable bits.
func (r *Repo) KeepsModes() bool {
	return !slices.Contains([]string{"false", "no", "off", "0"}, strings.ToLower(r.settings.config["core.filemode"]))
}

// BlobHash returns a hash that gives a file's object id once size bytes are written to it.
func (r *Repo) BlobHash(size int64) hash.Hash {
	sum := newHash(r.format)
	_, _ = fmt.Fprintf(sum, "blob %d\x00", size)
	return sum
}

// Content returns what git stores of a small file, such as a link's target.
func (r *Repo) Content(ctx context.Context, file File) (string, error) {
	s, err := r.reader(Files{"": file})
	if err != nil {
		return "", err
	}
	defer s.remove()
	var text strings.Builder
	err = r.readObjects(ctx, s.program, []string{file.ID}, &text)
	return text.String(), err
}

// Render writes some of a commit's files into a new folder as an honest checkout
// would: under that commit's own attributes, and the settings read before the
// job. The caller removes the folder.
func (r *Repo) Render(ctx context.Context, commit Listing, paths []string) (dir string, err error) {
	wanted := Files{}
	for _, name := range paths {
		wanted[name], _ = commit.File(name)
		for dir := name; dir != "."; {
			dir = path.Dir(dir)
			attributes := path.Join(dir, ".gitattributes")
			if file, ok := commit.File(attributes); ok {
				wanted[attributes] = file
			}
		}
	}
	s, err := r.reader(wanted)
	if err != nil {
		return "", err
	}
	var ids, lines []string
	for name, file := range wanted {
		ids, lines = append(ids, file.ID), append(lines, file.Mode+" "+file.ID+"\t"+name)
	}
	err = r.readObjects(ctx, s.program, ids, io.Discard)
	if err == nil {
		err = s.update(ctx, lines, "--index-info")
	}
	if err == nil {
		_, err = s.text(ctx, "checkout-index", "--all")
	}
	if err != nil {
		s.remove()
		return "", err
	}
	return s.dir, nil
}

// reader makes an empty private repository that can read the objects of files.
func (r *Repo) reader(files Files) (stage, error) {
	top, err := os.MkdirTemp(r.scratch, "files-")
	if err != nil {
		return stage{}, err
	}
	var stores []string
	for _, file := range files {
		stores = append(stores, file.store)
	}
	if r.readOnly { // the objects of uncommitted files are there
		stores = append(stores, r.scratch)
	}
	slices.Sort(stores)
	g, err := r.linkedRepo(top, map[string][]byte{}, slices.Compact(stores)...)
	return stage{g, top}, err
}
