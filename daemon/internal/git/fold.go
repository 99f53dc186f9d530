package git

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

// A foldedTree is one folder as git stores it.
type foldedTree struct {
	id      string
	content []byte
}

// foldTrees makes the tree objects of files, each after those that it names, so that the top is last.
// Git orders a tree as it does an index, so they need no sorting.
func foldTrees(format string, files []surveyed) ([]foldedTree, error) {
	var trees []foldedTree
	var open []byte // the items of the folder at hand, after those of the folders above it
	sum := newHash(format)
	var fold func(dir string, depth int) ([]byte, error)
	fold = func(dir string, depth int) (_ []byte, err error) {
		if depth > maxTreeDepth {
			return nil, fmt.Errorf("the work tree is over %d folders deep", maxTreeDepth)
		}
		start := len(open)
		for len(files) > 0 && strings.HasPrefix(files[0].path, dir) && err == nil {
			f := &files[0]
			if f.holds == "" {
				files = files[1:]
				continue
			}
			name, _, below := strings.Cut(f.path[len(dir):], "/")
			if below {
				var id []byte
				id, err = fold(f.path[:len(dir)+len(name)+1], depth+1)
				open = append(appendItem(open, treeMode[1:], name), id...)
			} else {
				mode, id, _ := strings.Cut(f.holds, " ")
				open, err = hex.AppendDecode(appendItem(open, mode, name), []byte(id))
				files = files[1:]
			}
		}
		content := bytes.Clone(open[start:])
		open = open[:start]
		sum.Reset()
		_, _ = fmt.Fprintf(sum, "tree %d\x00", len(content))
		sum.Write(content)
		id := sum.Sum(nil)
		trees = append(trees, foldedTree{hex.EncodeToString(id), content})
		return id, err
	}
	_, err := fold("", 0)
	return trees, err
}

func appendItem(tree []byte, mode, name string) []byte {
	return append(append(append(append(tree, mode...), ' '), name...), 0)
}

// storeFolders has git make the same trees, and sees that it gives them the same ids.
func (g program) storeFolders(ctx context.Context, trees []foldedTree) error {
	if len(trees) == 0 {
		return nil
	}
	var in, out, want bytes.Buffer
	for _, tree := range trees {
		for item := range (storedFolder{tree: string(tree.content), idSize: len(tree.id) / 2}).items {
			kind := "blob"
			if item.isTree() {
				kind = "tree"
			} else if item.mode == gitlinkMode {
				kind = "commit"
			}
			fmt.Fprintf(&in, "%s %s %s\t%s\x00", item.mode, kind, item.id(), item.name)
		}
		in.WriteByte(0)
		fmt.Fprintln(&want, tree.id)
	}
	if err := g.stream(ctx, &in, &out, "mktree", "-z", "--missing", "--batch"); err != nil {
		return err
	}
	if !bytes.Equal(out.Bytes(), want.Bytes()) {
		return errors.New("git's index is out of order, so it makes no tree; run `git reset`")
	}
	return nil
}
