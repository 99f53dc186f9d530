package git

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/fspath"
)

const (
	// copiesPerRepository is how many of a repository's guards can run at once on pristine copies.
	copiesPerRepository = 4
	// A host keeps the copies that it used last, for so long.
	maxCopies  = 16
	maxCopyAge = 14 * 24 * time.Hour
)

// A pristine is a copy that is kept between jobs. Whoever updates, mounts or removes it holds its lock.
type pristine struct {
	dir  string
	lock *os.File
}

func (p pristine) files() string { return filepath.Join(p.dir, "files") }

// manifestFile is there only while the files are as it says.
func (p pristine) manifestFile() string { return filepath.Join(p.dir, "manifest") }

type manifest struct {
	// Boot names the kernel's run that wrote the files. They are never synced, so they may not have outlasted it.
	Boot     string
	Contents *contents
}

func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without one, no copy is used twice
	return string(id)
}

// takePristine locks one of the repository's copies, unless all are in use.
func (r *Repo) takePristine() (pristine, bool) {
	if !filepath.IsAbs(r.home.Dir) {
		return pristine{}, false
	}
	defer pruneCopies(r.home.Checkouts())
	for n := range copiesPerRepository {
		dir := r.home.Checkout(r.commonDir, n)
		if os.MkdirAll(dir, 0o700) != nil {
			break
		}
		if p, ok := lockPristine(fspath.Real(dir)); ok {
			now := time.Now()
			_ = os.Chtimes(p.dir, now, now) // at worst it is pruned early
			return p, true
		}
	}
	return pristine{}, false
}

func lockPristine(dir string) (pristine, bool) {
	path := filepath.Join(dir, "lock")
	lock, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return pristine{}, false
	}
	if !tryLock(lock) {
		_ = lock.Close()
		return pristine{}, false
	}
	return pristine{dir, lock}, true
}

// tryLock locks an open file or folder, unless its last holder has removed it meanwhile.
func tryLock(f *os.File) bool {
	if syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		return false
	}
	held, heldErr := f.Stat()
	named, namedErr := os.Lstat(f.Name())
	return heldErr == nil && namedErr == nil && os.SameFile(held, named)
}

// updatePristine brings a copy to the job's tree by difference or, failing that, afresh.
func (r *Repo) updatePristine(ctx context.Context, p pristine, job source) (sources []source, err error) {
	job.contents = p.readManifest()
	if err := durable.UnlessAbsent(os.Remove(p.manifestFile())); err != nil {
		return nil, err
	}
	if job.contents != nil {
		sources, err = r.updateCopy(ctx, p.files(), job)
	}
	// Git may have pruned the copy's tree, for one.
	if job.contents == nil || err != nil && ctx.Err() == nil && !errors.Is(err, errNoFolder) {
		if err := p.empty(); err != nil {
			return nil, err
		}
		job.contents = newContents()
		sources, err = r.updateCopy(ctx, p.files(), job)
	}
	if err != nil {
		return nil, errors.Join(err, p.empty())
	}
	var text bytes.Buffer // gob, because paths need not be UTF-8
	if err := gob.NewEncoder(&text).Encode(manifest{bootID(), job.contents}); err != nil {
		return nil, err
	}
	return sources, os.WriteFile(p.manifestFile(), text.Bytes(), 0o600)
}

// readManifest returns nil unless the copy can be trusted. A manifest that was cut short doesn't decode.
func (p pristine) readManifest() *contents {
	text, _ := os.ReadFile(p.manifestFile())
	var m manifest
	if gob.NewDecoder(bytes.NewReader(text)).Decode(&m) != nil || m.Boot == "" || m.Boot != bootID() {
		return nil
	}
	if !exists(filepath.Join(p.files(), ".git", "index")) {
		return nil
	}
	return m.Contents
}

func (p pristine) empty() error {
	if err := durable.UnlessAbsent(os.Remove(p.manifestFile())); err != nil {
		return err
	}
	if err := durable.RemoveAll(p.files()); err != nil {
		return fmt.Errorf("can't clear the pristine copy: %w", err)
	}
	return nil
}

// pruneCopies removes the copies that are old or too many. One that it can't remove waits for the next job.
func pruneCopies(folder string) {
	entries, _ := os.ReadDir(folder)
	var copies []os.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.IsDir() {
			copies = append(copies, info)
		}
	}
	slices.SortFunc(copies, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for i, info := range copies {
		if i < maxCopies && time.Since(info.ModTime()) < maxCopyAge {
			continue
		}
		p, ok := lockPristine(filepath.Join(folder, info.Name()))
		if !ok {
			continue
		}
		if p.empty() == nil { // the lock goes last, or another job could start on what is left
			_, _ = os.Remove(p.lock.Name()), os.Remove(p.dir)
		}
		_ = p.lock.Close()
	}
}
