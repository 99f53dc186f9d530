package git

import (
	"bytes"
	"context"
	"encoding/gob"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/daemon/durable"
)

// largeFile is the size from which a file that was untracked before the job is named in the
// tree but not stored. It is above maxTextFile, so no patch digest needs such a file's lines.
const largeFile = 16 << 20

// A knownFile is what an earlier job found out about a large file.
type knownFile struct {
	// State is its stamp, and all that decides how git stores it.
	State string
	// ID is "" if git stores something other than the file's bytes.
	ID string
}

// A largeEntry is a large file's id, and its stamp from before it was read.
type largeEntry struct {
	id    string
	stamp stamp
}

// indexLarge puts the large ones of some untracked files in the index, unread if they are
// known, and returns the others. Git is told not to look at them; [Repo.written] does.
func (r *Repo) indexLarge(ctx context.Context, s stage, untracked []string) (others []string, large map[string]largeEntry, err error) {
	started := time.Now()
	var paths []string
	modes := map[string]string{}
	for _, path := range untracked {
		if info, err := os.Lstat(filepath.Join(r.Top, path)); err == nil && info.Mode().IsRegular() && info.Size() >= largeFile {
			paths, modes[path] = append(paths, path), "100644"
			if info.Mode()&0o100 != 0 && r.settings.config["core.filemode"] != "false" {
				modes[path] = executableMode
			}
		}
	}
	if len(paths) == 0 {
		return untracked, nil, nil
	}
	found, err := s.attributes(ctx, paths)
	if err != nil {
		return nil, nil, err
	}
	known, next := r.readKnown(), map[string]knownFile{}
	for path, file := range known { // a survey asks only about the files that have changed
		if modes[path] == "" && exists(filepath.Join(r.Top, path)) {
			next[path] = file
		}
	}
	large = map[string]largeEntry{}
	var lines, indexed []string
	for i, path := range paths {
		stamp := stampOf(filepath.Join(r.Top, path))
		file := knownFile{State: fmt.Sprint(stamp, found[i], r.format, r.settings.config["core.autocrlf"])}
		if known[path].State == file.State {
			file = known[path]
		} else if !isGiven(found[i].filter) {
			file.ID, err = s.plainID(ctx, path)
			if err != nil {
				return nil, nil, err
			}
		}
		if !stamp.since(started) { // or it could change again and keep its stamp
			next[path] = file
		}
		if file.ID != "" {
			lines, indexed = append(lines, modes[path]+" "+file.ID+"\t"+path), append(indexed, path)
			large[path] = largeEntry{file.ID, stamp}
		}
	}
	if !maps.Equal(known, next) && !r.readOnly {
		r.writeKnown(next)
	}
	if err := s.update(ctx, lines, "--index-info"); err != nil {
		return nil, nil, err
	}
	others = slices.DeleteFunc(untracked, func(path string) bool { return slices.Contains(indexed, path) })
	return others, large, s.update(ctx, indexed, "--skip-worktree", "--stdin")
}

// plainID returns a file's blob id, or "" if git would convert the file.
func (s stage) plainID(ctx context.Context, path string) (string, error) {
	var stored, plain string
	var calls errgroup.Group
	into(&calls, &stored, func() (string, error) { return s.text(ctx, "hash-object", "--", path) })
	into(&calls, &plain, func() (string, error) { return s.text(ctx, "hash-object", "--no-filters", "--", path) })
	if err := calls.Wait(); err != nil || stored != plain {
		return "", err
	}
	return stored, nil
}

func (r *Repo) readKnown() (known map[string]knownFile) {
	text, _ := os.ReadFile(r.home.LargeFiles(r.gitDir))
	if !filepath.IsAbs(r.home.Dir) || gob.NewDecoder(bytes.NewReader(text)).Decode(&known) != nil {
		return nil
	}
	return known
}

func (r *Repo) writeKnown(known map[string]knownFile) {
	var text bytes.Buffer
	if filepath.IsAbs(r.home.Dir) && gob.NewEncoder(&text).Encode(known) == nil {
		_ = durable.WriteFile(r.home.LargeFiles(r.gitDir), text.Bytes()) // without it the files are read again
	}
}

// isLarge reports whether a path's blob may be in the work tree alone.
func (r *Repo) isLarge(path, id string) bool {
	return id != "" && r.large[path] == id || slices.Contains(r.unstored, id)
}

// copyLarge reads a blob from the work tree, and checks it against its id.
func (r *Repo) copyLarge(path, id string, to io.Writer) error {
	file, err := os.OpenFile(filepath.Join(r.Top, path), os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	sum := r.BlobHash(info.Size())
	if _, err := io.Copy(io.MultiWriter(to, sum), io.LimitReader(file, info.Size())); err != nil {
		return err
	}
	if hex.EncodeToString(sum.Sum(nil)) != id {
		return fmt.Errorf("%q changed after the job's tree was taken; have git ignore it, or run the job again", path)
	}
	return nil
}

// withoutLarge returns the arguments that keep a diff from the changes to large files, whose blobs git would miss.
func (r *Repo) withoutLarge(changes []Change) []string {
	args := []string{"--"}
	for _, c := range changes {
		if !r.isLarge(c.Path, c.Old.ID) && !r.isLarge(c.Path, c.New.ID) {
			continue
		}
		// Unlike a literal path, a pattern doesn't take in a folder of that name.
		pattern := []byte(":(top,exclude,glob)")
		for _, b := range []byte(c.Path) {
			if b != '/' {
				pattern = append(pattern, '\\')
			}
			pattern = append(pattern, b)
		}
		args = append(args, string(pattern))
	}
	return args
}
