package git

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const attributesFile = ".gitattributes"

// attributes are those that can make a file differ from its blob, with "unspecified", "set", "unset" or a value.
type attributes struct{ filter, ident, encoding, eol, text, crlf string }

func (g program) attributes(ctx context.Context, paths []string) ([]attributes, error) {
	names := []string{"filter", "ident", "working-tree-encoding", "eol", "text", "crlf"}
	var out strings.Builder
	in := strings.NewReader(strings.Join(paths, "\x00") + "\x00")
	if err := g.stream(ctx, in, &out, append([]string{"check-attr", "-z", "--stdin"}, names...)...); err != nil {
		return nil, err
	}
	fields := strings.Split(strings.TrimSuffix(out.String(), "\x00"), "\x00") // path, name, value
	if len(fields) != 3*len(names)*len(paths) {
		return nil, errors.New("git check-attr left some files out")
	}
	var found []attributes
	for f := range slices.Chunk(fields, 3*len(names)) {
		found = append(found, attributes{f[2], f[5], f[8], f[11], f[14], f[17]})
	}
	return found, nil
}

func isGiven(attribute string) bool { return attribute != "unspecified" && attribute != "unset" }

// converts reports whether git may change such a file on checkout.
func (a attributes) converts(crlfByDefault bool) bool {
	crlf := a.eol == "crlf" || crlfByDefault && a.eol != "lf"
	return isGiven(a.filter) || isGiven(a.ident) || isGiven(a.encoding) || crlf && a.text != "unset"
}

func (s settings) crlfByDefault() bool {
	return strings.EqualFold(s.config["core.eol"], "crlf") ||
		!slices.Contains([]string{"", "false", "no", "off", "0", "input"}, strings.ToLower(s.config["core.autocrlf"]))
}

// findConverted brings c.Converted up to date. It returns the changes, with one more for
// each unchanged file that new settings or attributes move into the copy or out of it.
func (r *Repo) findConverted(ctx context.Context, c *contents, tree Tree, changes []Change) ([]Change, error) {
	outside := map[string][]byte{}
	if text := r.settings.files["user-attributes"]; len(text) > 0 {
		outside["user-attributes"] = text
	}
	crlf := r.settings.crlfByDefault()
	var conversion string
	if crlf || len(outside)+len(c.Attributes) > 0 {
		inputs := fmt.Appendf(nil, "%t %q %q %q %q", crlf, r.settings.config["core.ignorecase"], outside, c.Attributes, r.large)
		conversion = fmt.Sprintf("%x", sha256.Sum256(inputs))
	}
	candidates, was := changes, maps.Clone(c.Converted)
	if conversion != c.Conversion {
		var err error
		candidates, err = Tree{objects: tree.objects}.Diff(tree)
		if err != nil {
			return nil, err
		}
		clear(c.Converted)
	}
	c.Conversion = conversion
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(file Change) bool { return !file.New.isFile() })
	if conversion != "" && len(candidates) > 0 {
		found, err := r.attributesIn(ctx, tree, c, outside, Paths(candidates))
		if err != nil {
			return nil, err
		}
		for i, file := range candidates {
			// Git has no blob of a large file, and .gitmodules is read from the copy.
			if found[i].converts(crlf) && !r.isLarge(file.Path, file.New.ID) && (file.Path != ".gitmodules" || len(c.Links) == 0) {
				c.Converted[file.Path] = file.New
			}
		}
	}
	var moved []Change
	for _, file := range candidates {
		if _, changed := slices.BinarySearchFunc(changes, file, byPath); !changed && was[file.Path] != c.Converted[file.Path] {
			moved = append(moved, Change{file.Path, file.New, file.New})
		}
	}
	return append(changes, moved...), nil
}

// attributesIn asks git in a folder that holds only the tree's attribute files, each checked against its id.
func (r *Repo) attributesIn(ctx context.Context, tree Tree, c *contents, outside map[string][]byte, paths []string) ([]attributes, error) {
	dir, err := os.MkdirTemp(r.scratch, "attributes-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	files := map[string][]byte{}
	for name, e := range c.Attributes {
		files[name], err = tree.objects.Read(e.ID)
		if err != nil {
			return nil, err
		}
	}
	if err := writeFiles(dir, files); err != nil {
		return nil, err
	}
	s, err := r.copyStage(dir, outside)
	if err != nil {
		return nil, err
	}
	defer s.remove()
	g := s.with("GIT_INDEX_FILE=" + filepath.Join(s.folder, "index"))
	if ignoreCase := r.settings.config["core.ignorecase"]; ignoreCase != "" {
		g = g.with("GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=core.ignorecase", "GIT_CONFIG_VALUE_0="+ignoreCase)
	}
	return g.attributes(ctx, paths)
}

// convert has git write the files that a copy lacks. Filters run here, and see and write only what the guard will.
// dir is where the host finds what they write.
func convert(ctx context.Context, g program, c *contents, dir string) error {
	if len(c.Converted) == 0 {
		return nil
	}
	files := maps.Clone(c.Converted)
	maps.Copy(files, c.Attributes)
	digests, err := readPointers(ctx, g, files)
	if err != nil {
		return err
	}
	paths := strings.Join(slices.Sorted(maps.Keys(c.Converted)), "\x00") + "\x00"
	if err := g.stream(ctx, strings.NewReader(paths), nil, "checkout-index", "--force", "--index", "-z", "--stdin"); err != nil {
		return err
	}
	return checkPointed(dir, digests)
}
