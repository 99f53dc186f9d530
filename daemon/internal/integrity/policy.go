package integrity

import (
	"cmp"
	"crypto/sha256"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
)

// Roots are the absolute folders that differ from host to host. Any may be empty.
type Roots struct{ Repo, Home, User string }

// RootsOf returns this host's roots for a job in repo, which may be empty.
func RootsOf(h state.Home, repo string) Roots {
	user, _ := os.UserHomeDir() // without one, no path is written with ~
	return Roots{Repo: repo, Home: h.Dir, User: user}
}

// Policy returns a record's policy list, whole and sorted, and its hash.
//
// A path is written from the nearest root that holds it: AGENTS.md in the
// repository, $KOLO_HOME/SOUL.md, ~/rules.md, or else in full. A relative path
// is taken to be in the repository. The hash is that of the list's RFC 8785 form.
func Policy(files []record.PolicyFile, roots Roots) (sorted []record.PolicyFile, hash string) {
	prefixes := roots.prefixes()
	sorted = make([]record.PolicyFile, len(files))
	for i, f := range files {
		sorted[i] = record.PolicyFile{Path: portable(f.Path, prefixes), SHA256: f.SHA256}
	}
	slices.SortFunc(sorted, func(a, b record.PolicyFile) int {
		if order := strings.Compare(a.Path, b.Path); order != 0 {
			return order
		}
		return strings.Compare(a.SHA256, b.SHA256)
	})
	sorted = slices.Compact(sorted)

	sum, text := sha256.New(), []byte("[")
	for i, f := range sorted {
		if i > 0 {
			text = append(text, ',')
		}
		if !utf8.ValidString(f.Path) {
			f.Path = strconv.Quote(f.Path) // as the record will spell it
		}
		text, _ = jsontext.AppendQuote(append(text, `{"path":`...), f.Path)
		text, _ = jsontext.AppendQuote(append(text, `,"sha256":`...), f.SHA256)
		text = append(text, '}')
		sum.Write(text)
		text = text[:0]
	}
	sum.Write(append(text, ']'))
	return sorted, canon.FormatDigest(sum.Sum(nil))
}

// A prefix is a root's folder, with its slash, and what stands for it.
type prefix struct{ dir, name string }

// prefixes returns each root as given and with its links resolved, longest first.
func (r Roots) prefixes() []prefix {
	var out []prefix
	for _, root := range []prefix{{r.Repo, ""}, {r.Home, "$KOLO_HOME/"}, {r.User, "~/"}} {
		if !filepath.IsAbs(root.dir) {
			continue
		}
		// A root of / gives //, which starts no path: a HOME of / claims nothing.
		out = append(out, prefix{filepath.Clean(root.dir) + "/", root.name})
		if route, err := fspath.Follow(root.dir, fspath.OnDisk); err == nil {
			out = append(out, prefix{route.End + "/", root.name})
		}
	}
	slices.SortStableFunc(out, func(a, b prefix) int { return cmp.Compare(len(b.dir), len(a.dir)) })
	return out
}

// portable takes a path as it is written, without cleaning it, because records sign the result.
func portable(path string, prefixes []prefix) string {
	for _, p := range prefixes {
		if rest, ok := strings.CutPrefix(path, p.dir); ok && p.name != "" {
			return p.name + rest
		} else if ok {
			path = rest
			break
		}
	}
	// A file of the repository must not read as one of another root, or as quoted.
	if strings.IndexAny(path, `~$"`) == 0 {
		return "./" + path
	}
	return path
}
