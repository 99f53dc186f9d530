package git_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/countersign/countersign/daemon/internal/git"
)

// randomEdits returns a script that edits some of six files, within five lines from firstLine, and adds a file.
func randomEdits(random *rand.Rand, who string, firstLine int) (script string, paths []string) {
	for _, n := range random.Perm(6)[:1+random.IntN(4)] {
		edit := []string{"s/$/ " + who + "/", "d", "i " + who}[random.IntN(3)]
		script += fmt.Sprintf("sed -i '%d%s' f%d\n", firstLine+random.IntN(5), edit, n)
		paths = append(paths, fmt.Sprint("f", n))
	}
	paths = append(paths, who)
	slices.Sort(paths)
	return script + "echo " + who + " >" + who + "; git add -A; git commit -qm $(git branch --show-current)\n", paths
}

// own returns the paths and the digest of what a job did itself.
func (w *world) own(job string) ([]string, string) {
	ctx, r := w.Context(), w.open(".")
	upstream := w.sh("git rev-parse main")
	w.sh(job)
	result := w.snapshot(r)
	objects, err := r.Objects(ctx)
	must(w, err)
	defer objects.Close()
	foreign, err := r.Foreign(ctx, objects, result, w.sh("git merge-base HEAD main"), "", upstream)
	must(w, err)
	changes, err := r.OwnChanges(ctx, objects, result, foreign)
	must(w, err)
	before := map[string]git.Entry{}
	for _, c := range changes {
		before[c.Path] = c.Old
	}
	head, err := objects.Tree(result.Tree)
	must(w, err)
	base, err := r.WriteTree(ctx, head, before)
	must(w, err)
	patches, err := r.Patches(ctx, base, head, changes)
	must(w, err)
	return git.Paths(changes), git.PatchDigest(patches)
}

func TestOwnChangesAreTheSameHoweverUpstreamIsTakenIn(t *testing.T) {
	for seed := range uint64(5) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 1))
			theirs, _ := randomEdits(random, "theirs", 2)
			ours, want := randomEdits(random, "ours", 20)
			w := newWorld(t, `git init -q -b main .; for n in 0 1 2 3 4 5; do seq 30 >f$n; done
				git add -A; git commit -qm first; git tag first; `+theirs)
			var digests []string
			for i, takeIn := range []string{"", "git rebase -q main", "git merge -q --no-edit main"} {
				w.sh(fmt.Sprint("git checkout -q first -b job", i))
				paths, digest := w.own(ours + takeIn)
				if !slices.Equal(paths, want) {
					t.Errorf("after %q the job's files are %q, want %q", takeIn, paths, want)
				}
				digests = append(digests, digest)
			}
			if len(slices.Compact(digests)) != 1 {
				t.Errorf("the digests differ: %q", digests)
			}
		})
	}
}

func TestResolvingAConflictIsTheJobsWork(t *testing.T) {
	w := newWorld(t, committed+"git branch job; echo theirs >a; echo x >sub/b; git commit -qam theirs; git checkout -q job")
	paths, _ := w.own("echo ours >a; git commit -qam ours; git merge -q main || true; echo both >a; git commit -qam merge")
	if !slices.Equal(paths, []string{"a"}) {
		t.Errorf("got %q", paths)
	}
}

func TestForgedParentMakesNoCommitReviewed(t *testing.T) {
	w := newWorld(t, committed+"git commit -q --allow-empty -m second; git commit -q --allow-empty -m third")
	r := w.open(".")
	// The job's commit is put in the place of an ancestor of the trusted one.
	evil := w.sh(`git checkout -q --orphan evil; echo evil >a; git commit -qam evil
		object() { git rev-parse --git-path "objects/$(git rev-parse "$1" | sed 's|..|&/|')"; }
		from=$(object "$(git commit-tree -p HEAD -m forged HEAD^{tree})") to=$(object main~); rm -f "$to"; cp "$from" "$to"
		git rev-parse HEAD`)
	if base, err := r.MergeBase(t.Context(), r.Base, evil); err == nil || !strings.Contains(err.Error(), "tampered") {
		t.Errorf("got %q, %v", base, err)
	}
}
