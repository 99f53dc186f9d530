package git

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

// ListIgnored starts to list the ignored files, so that [Repo.IgnoredTouched] can tell which are gone.
// It reads only their names. Call wait before [Repo.Confine].
func (r *Repo) ListIgnored(ctx context.Context) (wait func()) {
	r.ignoredBefore = sync.OnceValues(func() ([]string, error) {
		tops, err := r.ignored(ctx, r.straysBefore)
		if err != nil {
			return nil, err
		}
		files, _ := r.walkIgnored(ctx, tops, nil)
		return files, ctx.Err()
	})
	wait = func() { _, _ = r.ignoredBefore() }
	go wait()
	return wait
}

// IgnoredTouched returns the ignored files that were written or removed since the job began, going by
// their change times. Those nearest the top come first, since a reader knows them best.
func (r *Repo) IgnoredTouched(ctx context.Context) ([]string, error) {
	before, err := r.ignoredBefore()
	if err != nil {
		return nil, err
	}
	tops, err := r.ignored(ctx, r.strays(r.before))
	if err != nil {
		return nil, err
	}
	// The agent starts many ticks after the repository is opened, so only whole-second times need slack.
	files, touched := r.walkIgnored(ctx, tops, func(s stamp) bool {
		return s.Changed > r.opened.UnixNano() || s.Changed%int64(time.Second) == 0 && s.since(r.opened)
	})
	present := make(map[string]bool, len(files))
	for _, path := range files {
		present[path] = true
	}
	for _, path := range before {
		if !present[path] && !exists(filepath.Join(r.Top, path)) {
			touched = append(touched, path)
		}
	}
	slices.SortFunc(touched, func(a, b string) int {
		return cmp.Or(cmp.Compare(strings.Count(a, "/"), strings.Count(b, "/")), cmp.Compare(a, b))
	})
	return slices.Compact(touched), ctx.Err()
}

// walkIgnored returns the files at and below tops, and those of them whose stamp is new, if there is such a test.
// A folder that can't be read counts as one file.
func (r *Repo) walkIgnored(ctx context.Context, tops []string, isNew func(stamp) bool) (files, written []string) {
	var mu sync.Mutex
	var walkers errgroup.Group
	walkers.SetLimit(runtime.GOMAXPROCS(0))
	var walk func(path string)
	walk = func(path string) {
		if ctx.Err() != nil || r.private != "" && fspath.Inside(path, r.private) {
			return
		}
		found, fresh, folders := readIgnored(r.Top, path, isNew)
		mu.Lock()
		files, written = append(files, found...), append(written, fresh...)
		mu.Unlock()
		for _, folder := range folders {
			if !walkers.TryGo(func() error { walk(folder); return nil }) {
				walk(folder)
			}
		}
	}
	// Git names a folder whose files are all ignored, and then those files too.
	var last string
	for _, top := range slices.Sorted(slices.Values(tops)) {
		if !strings.HasSuffix(last, "/") || !strings.HasPrefix(top, last) {
			last = top
			walk(strings.TrimSuffix(top, "/"))
		}
	}
	_ = walkers.Wait() // none fails
	return files, written
}

func readIgnored(top, path string, isNew func(stamp) bool) (files, written, folders []string) {
	dir, err := os.OpenFile(top+"/"+path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		if isNew != nil && isNew(stampOf(top+"/"+path)) {
			written = []string{path}
		}
		return []string{path}, written, nil
	}
	defer func() { _ = dir.Close() }()
	entries, _ := fspath.ReadDir(dir.Name()) // what could be read still counts
	fd := int(dir.Fd())
	for _, entry := range entries {
		name := path + "/" + entry.Name()
		if entry.IsDir() {
			folders = append(folders, name)
			continue
		}
		files = append(files, name)
		if isNew != nil && isNew(stampAt(fd, entry.Name())) {
			written = append(written, name)
		}
	}
	return files, written, folders
}
