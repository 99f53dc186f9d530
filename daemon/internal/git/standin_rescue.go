package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/countersign/countersign/shared/record"
)

// OriginSuffix ends the name of the file, beside a stand-in that has not been kept, that names the user's folder.
const OriginSuffix = ".origin"

// rescue gives a step's commit a ref of its own, so that git's clean-up spares it.
func (f folder) rescue(dir, commit string) (ref string, err error) {
	ref = "refs/countersign/kept/" + commit[:12]
	return ref, f.replace(path.Join(dir, ref), strings.NewReader(commit+"\n"), nil)
}

// rescueAfter rescues the commit, if it is one, of a ref that failed to come back, and adds that to the failure.
func (f folder) rescueAfter(failure error, dir, commit string) error {
	if !record.IsObjectID(commit) {
		return failure
	}
	ref, err := f.rescue(dir, commit)
	if err != nil {
		return errors.Join(failure, err)
	}
	return fmt.Errorf("%w, so the job's commit is kept as %s", failure, ref)
}

// Rescue takes the origin file of a stand-in whose process died. It makes refs for the commits that only the stand-in
// has on a branch, in the stash or at a HEAD, and returns them. The user's branches stay, since they may have moved on.
func Rescue(ctx context.Context, origin string) (gitFolder string, refs []string, err error) {
	text, err := os.ReadFile(origin)
	if err != nil || !exists(string(text)) {
		return "", nil, err
	}
	s := &StandIn{StandInOptions: StandInOptions{Folder: string(text), Dir: strings.TrimSuffix(origin, OriginSuffix)}}
	err = s.withFolders(func() error {
		tips, err := s.private.tips()
		if err != nil || len(tips) == 0 {
			return err
		}
		g := newProgram("/", nil).with("GIT_DIR=" + s.Folder)
		// One that git has pruned meanwhile isn't listed, and a ref to it would break the repository.
		unreachable, err := g.commits(ctx, tips, "rev-list", "--missing=allow-any", "--not", "--all", "--not")
		for _, commit := range tips {
			if err == nil && slices.Contains(unreachable, commit) {
				var ref string
				ref, err = s.user.rescue(".", commit)
				refs = append(refs, ref)
			}
		}
		return err
	})
	return s.Folder, refs, err
}

// tips returns, sorted, the commits at which a step's own work may end.
func (f folder) tips() ([]string, error) {
	refs, err := f.readRefs(".")
	maps.DeleteFunc(refs, func(ref, _ string) bool { return !strings.HasPrefix(ref, "refs/heads/") && ref != "refs/stash" })
	linked, _ := fs.Glob(f.FS(), "worktrees/*/HEAD") // the pattern is ours
	for _, head := range append(linked, "HEAD") {
		refs[head] = f.looseRef(head)
	}
	return slices.Compact(slices.Sorted(slices.Values(refs.ids()))), err
}
