package policy

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/countersign/countersign/daemon/internal/hook/policy/shell"
)

const (
	maxScans  = 8       // passes over the registry before an index is cheaper
	maxHashed = 1 << 20 // the largest file that is hashed to narrow a search
)

// A registryIndex is built only by the calls that need it.
type registryIndex struct {
	scans int
	// paths are the real paths of the registered files, and of every link on the way to one. Sorted.
	paths []string
}

// isRegistered reports whether the place is a registered file, by whatever name.
func (g *guard) isRegistered(op shell.Op, place shell.Place) bool {
	g.known.scans++
	if g.known.scans > maxScans || place.Kind == shell.Link {
		if _, found := slices.BinarySearch(g.registeredPaths(), place.Real); found || !op.Follows() || !hasOtherNames(place) {
			return found
		}
	}
	// A file that is registered under another name has that entry's size and
	// hash, or else the gate fails. So few entries need a look at the disk.
	size := int64(-1)
	if info, err := os.Lstat(place.Real); err == nil && info.Mode().IsRegular() {
		size = info.Size()
	}
	var alike []int
	for i := range g.entries {
		if e := &g.entries[i]; slices.Contains(place.Names, e.Path) {
			return true
		} else if e.Size == size || e.SHA256 == "" && size >= 0 { // an agent's settings may have any size
			alike = append(alike, i)
		}
	}
	if len(alike) > maxScans && size <= maxHashed {
		if text := g.files.Content(place.Real); text != shell.Unknown {
			hash := fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
			alike = slices.DeleteFunc(alike, func(i int) bool { return g.entries[i].SHA256 != hash && g.entries[i].SHA256 != "" })
		}
	}
	return slices.ContainsFunc(alike, func(i int) bool {
		path := g.entries[i].Path
		// Deleting a second hard link leaves the registered one whole. Case may not count, as on macOS.
		return sameFile(path, place.Real) && (op.Follows() || strings.EqualFold(g.files.Resolve(path, true).Real, place.Real))
	})
}

// registeredPaths finds the links among the entries with one listing for each folder, not one call for each file.
func (g *guard) registeredPaths() []string {
	if g.known.paths != nil {
		return g.known.paths
	}
	type folder struct {
		real  string
		links map[string]bool
	}
	paths, folders := make([]string, 0, len(g.entries)), map[string]folder{}
	for i := range g.entries {
		path := g.entries[i].Path
		dir, name := filepath.Split(path)
		f, seen := folders[dir]
		if !seen {
			place := g.files.Resolve(dir, true)
			f = folder{strings.TrimSuffix(place.Real, "/") + "/", map[string]bool{}}
			entries, _ := g.files.ReadDir(place.Real) // the gate reports what can't be read
			for _, e := range entries {
				if e.Type() == fs.ModeSymlink {
					f.links[e.Name()] = true
				}
			}
			folders[dir], paths = f, append(paths, place.Links...)
		}
		if f.links[name] {
			place := g.files.Resolve(path, true)
			paths, path = append(paths, place.Links...), place.Real
		} else if f.real != dir {
			path = f.real + name
		}
		paths = append(paths, path)
	}
	slices.Sort(paths)
	g.known.paths = paths
	return paths
}

func (g *guard) registeredBelow(dir string) []string {
	paths, dir := g.registeredPaths(), strings.TrimSuffix(dir, "/")
	from, _ := slices.BinarySearch(paths, dir+"/")
	to, _ := slices.BinarySearch(paths, dir+"0") // the character after the slash
	return paths[from:to]
}

// hardLinked reports whether the target is another name of a file in places.
func (g *guard) hardLinked(places []shell.Place, target shell.Place) bool {
	return hasOtherNames(target) && slices.ContainsFunc(places, func(p shell.Place) bool {
		// A job's kept output is many files, and a digest vouches for it.
		return filepath.Base(p.Real) != filepath.Base(g.home.Jobs()) &&
			slices.ContainsFunc(g.contents(p), func(path string) bool { return sameFile(path, target.Real) })
	})
}

func hasOtherNames(place shell.Place) bool {
	var stat syscall.Stat_t
	return place.Kind == shell.File && syscall.Lstat(place.Real, &stat) == nil && stat.Nlink > 1
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
