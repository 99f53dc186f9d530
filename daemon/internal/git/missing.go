package git

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// storeStamps are those of the folders that hold a repository's objects. None can be pruned without changing one.
type storeStamps struct {
	// Loose is by the first byte of an id.
	Loose [256]stamp
	Packs stamp
}

func (r *Repo) stampStore(now time.Time) (s storeStamps) {
	stampIn := func(name string) stamp {
		return stampOf(filepath.Join(r.commonDir, "objects", name) + "/.").settled(now)
	}
	for i := range s.Loose {
		s.Loose[i] = stampIn(fmt.Sprintf("%02x", i))
	}
	s.Packs = stampIn("pack")
	return s
}

// mayHaveLost reports whether an object that was stored by the time of s, or just after, may be gone by now.
func (s *storeStamps) mayHaveLost(now *storeStamps, id string) bool {
	first, _ := strconv.ParseUint(id[:2], 16, 8) // git gave it
	same := func(a, b stamp) bool { return a == b && a != stamp{} }
	return !same(s.Loose[first], now.Loose[first]) || !same(s.Packs, now.Packs)
}

// notLoose returns the objects that have no file of their own. Looking for one is far quicker than asking git.
func (r *Repo) notLoose(ids []string) []string {
	objects, err := os.OpenFile(filepath.Join(r.commonDir, "objects"), os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return ids
	}
	defer func() { _ = objects.Close() }()
	fd := int(objects.Fd())
	return slices.DeleteFunc(ids, func(id string) bool { return stampAt(fd, id[:2]+"/"+id[2:]) != stamp{} })
}

func (g program) missing(ctx context.Context, ids []string) (map[string]bool, error) {
	var out strings.Builder
	err := g.stream(ctx, strings.NewReader(strings.Join(ids, "\n")+"\n"), &out, "cat-file", "--batch-check=%(objectname)", "--buffer")
	missing := map[string]bool{}
	for line := range strings.Lines(out.String()) {
		if id, lacks := strings.CutSuffix(line, " missing\n"); lacks {
			missing[id] = true
		}
	}
	return missing, err
}
