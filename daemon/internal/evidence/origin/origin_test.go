package origin

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
	"github.com/countersign/countersign/shared/wire"
)

// byName gives a job the traits that its id names.
func byName(r *record.Record) {
	s := &r.Subject
	switch r.JobID {
	case "forked":
		s.Repo = record.Known(fork)
	case "unrelated":
		s.Repo = record.Known("git.example/acme/other")
	case "uncertain":
		s.Changes.Or(nil)[0].Uncertain = record.Known(true)
	case "cut":
		s.Changes, s.FilesTouched = record.Known(s.Changes.Or(nil)[:1]), record.Known(s.FilesTouched.Or(nil)[:1])
	case "released":
		*s = record.Subject{
			Repo: s.Repo, BaseCommit: s.BaseCommit, HeadTree: s.HeadTree, FilesTouched: s.FilesTouched, FilesTouchedCount: s.FilesTouchedCount,
		}
	case "refused":
		r.Execution.Host.Integrity = record.Known(record.IntegrityFailed)
	}
}

func TestOrigins(t *testing.T) {
	const (
		near    = `onmain 'put a 30 main'; rebase; `
		merged  = `git checkout -q main; git merge -q --squash work; ci merged; git checkout -qB work; `
		updated = `git merge -q --no-edit main; `
	)
	for _, c := range []struct{ name, script, want string }{
		{"an empty job", `put a 1 x; ci; job j :`, "unrecorded"},
		{"a fix-up", `job j 'put a 1 x'; ci; put a 1 y; ci`, "agent j; unrecorded"},
		{"one job in two commits, rebased", `job j 'put a 1 x; ci; put a 1 y; put b 1 y; ci'; ` + near, "agent j; agent j"},
		{
			"turns on one line, squashed and rebased",
			`job j 'put a 1 x'; job k 'put a 1 y'; ci; job l 'put a 1 z'; ci; squash; ` + near, "agent j k l",
		},
		{"a rebase between squashed turns", `job j 'put a 1 x'; ci; ` + near + `job k 'put a 9 y'; ci; squash`, "agent j k"},
		{"two files alike on the way", `job j 'echo x >m'; job k 'echo x >n'; job l 'echo y >>m'; ci`, "agent j k l"},
		{"a person before", `put a 1 p; job j 'put a 1 x'; ci`, "mixed j"},
		{"a person between", `job j 'put a 1 x'; put a 9 p; job k 'put a 20 y'; ci; ` + near, "mixed j k"},
		{"an amend of a new file", `job j 'seq 9 >n; ci'; echo more >>n; git commit -qa --amend -m again`, "mixed j"},
		{"a mode", `job j 'put a 1 x'; chmod +x a; ci; job k 'chmod +x b'; ci`, "mixed j; agent k"},
		{"renames", `job j 'mv a c; put c 1 x'; ci; mv c d; ci; job k 'put b 1 x'; mv b e; ci`, "agent j; unrecorded; mixed k"},
		{"a rename on the base", `job j 'put a 1 x'; ci; onmain 'mv a c'; onmain 'put c 30 main'; rebase`, "agent j"},
		{
			"Update branch", `job j 'put a 1 x'; ci; onmain 'put a 30 main'; ` + updated + `job k 'put a 9 y'; ci`,
			"agent j; unrecorded; agent k",
		},
		{
			"a job that resolves a conflict",
			`put a 1 x; ci; onmain 'put a 1 main'; job j 'git merge -q -X ours --no-commit main; put a 1 both'; ci`,
			"unrecorded; agent j",
		},
		{"a side branch", `git checkout -qb side; job j 'put b 1 x'; ci; git checkout -q work; git merge -q --no-ff side`, "agent j; unrecorded"},
		{"repositories", `job forked 'put a 1 x'; ci; job unrelated 'put b 1 x'; ci`, "agent forked; unrecorded"},
		{"an uncertain change", `job uncertain 'put a 1 x'; ci`, "mixed uncertain"},
		{"a cut list, with its trees", `job cut 'put a 1 x; put b 1 x'; ci`, "agent cut"},
		{"a cut list, rebased", `job cut 'put a 1 x; put b 1 x'; ci; ` + near, "mixed cut"},
		{"a released record", `job released 'put a 1 x; ci; put b 1 x; ci'`, "agent released; agent released"},
		{"a retry", `job j 'put a 1 x'; git reset -q --hard; job k 'put a 1 x'; ci`, "agent k"},
		{"refused work, written again", `job refused 'put a 1 x'; git reset -q --hard; job k 'put a 1 x'; ci`, "agent refused k"},
		{"refused work, moved", `job refused 'seq 9 >n'; mv n m; ci`, "mixed refused"},
		{"discarded work", `job j 'put a 1 x; rm b; touch empty'; git reset -q --hard; put a 1 p; rm b; touch empty; ci`, "unrecorded"},
		{"a deletion and an odd name", `job j 'rm b'; ci; job k 'echo x >\"q'; ci; ` + near, "agent j; agent k"},
		{"a person undoes and redoes", `job j 'put a 1 x'; ci; put a 1 a1; ci; put a 1 x; ci`, "agent j; unrecorded; unrecorded"},
		{"a job undoes", `put a 1 x; ci; put a 1 y; ci; job j 'put a 1 x'; ci`, "unrecorded; unrecorded; agent j"},
		{
			"merged long ago",
			`job j 'put a 1 x'; ci; ` + near + merged + `onmain 'put a 1 a1; put a 20 z'; rebase; put a 1 x; ci`, "unrecorded",
		},
		{"a merged turn is undone", `job j 'put a 1 x'; job k 'put a 9 y'; ci; ` + merged + `put a 9 a9; ci`, "unrecorded"},
		{"a job rolls the base back", `onmain 'put a 1 x'; onmain 'put a 1 y'; rebase; job j 'put a 1 x'; ci; ` + near, "agent j"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			if got := origins(newWorld(t, c.script, byName).trace()); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

// TestAnyHistory has jobs and a person edit lines of their own, commits and rewrites that at random, and compares with the script.
func TestAnyHistory(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			script, want := randomHistory(rand.New(rand.NewPCG(seed, 18)))
			if got := origins(newWorld(t, script, nil).trace()); got != want {
				t.Errorf("got %q, want %q, of:\n%s", got, want, script)
			}
		})
	}
}

func randomHistory(random *rand.Rand) (script, want string) {
	var steps []string
	var commits [][]string // the authors of each, with "" for a person
	lines := random.Perm(13)
	edit := func() string {
		line := 3*lines[0] + 1
		lines = lines[1:]
		return fmt.Sprintf("put %c %d %s", "aab"[random.IntN(3)], line, []string{"x", `"y"`, `"&&"`}[random.IntN(3)])
	}
	var authors []string
	for i, n := 0, 2+random.IntN(4); i < n; i++ {
		if random.IntN(3) == 0 {
			steps, authors = append(steps, edit()), append(authors, "")
		} else {
			steps, authors = append(steps, fmt.Sprintf("job j%d '%s'", i, edit())), append(authors, fmt.Sprint("j", i))
		}
		if random.IntN(2) == 0 || i == n-1 {
			steps, commits, authors = append(steps, "ci"), append(commits, authors), nil
			if random.IntN(3) == 0 {
				steps = append(steps, "onmain '"+edit()+"'", "rebase")
			}
		}
	}
	if random.IntN(3) == 0 {
		steps, commits = append(steps, "squash"), [][]string{slices.Concat(commits...)}
	}
	for range random.IntN(3) {
		steps = append(steps, "onmain '"+edit()+"'", "rebase")
	}
	if random.IntN(3) == 0 {
		steps, commits = append(steps, "onmain '"+edit()+"'", "git merge -q --no-edit main"), append(commits, nil)
	}
	var truths []string
	for _, authors := range commits {
		jobs := strings.Fields(strings.Join(authors, " "))
		origin := record.OriginMixed
		if len(jobs) == 0 {
			origin = record.OriginUnrecorded
		} else if len(jobs) == len(authors) {
			origin = record.OriginAgent
		}
		truths = append(truths, strings.Join(append([]string{origin}, jobs...), " "))
	}
	return strings.Join(steps, "\n"), strings.Join(truths, "; ")
}

func TestMergesOwnChanges(t *testing.T) {
	t.Parallel()
	trace := newWorld(t, `echo 'a merge=union' >.gitattributes; put a 1 x; ci
		onmain 'put a 30 main'; git merge -q --no-edit main
		onmain 'put a 20 main'; git merge -q --no-commit main; put b 1 evil; ci
		onmain 'put a 1 main'; git merge -q --no-edit main`, nil).trace()
	var got []string
	for _, c := range trace.Commits[1:] {
		got = append(got, strings.Join(git.Paths(c.Changes), ","))
	}
	if want := []string{"", "b", "a"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRecordsThatAreMet(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `job refused 'put b 1 x'; put b 1 y; ci
		for i in 1 2 3 4 5 6; do job j$i "put a $i x"; ci; done; job test :; onmain 'put a 30 main'; rebase`, byName)
	if got, want := strings.Join(ids(w.trace().Records), " "), "refused j1 j2 j3 j4 j5 j6 test"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if w.finds > 4 {
		t.Errorf("seven commits took %d requests", w.finds)
	}
}

func TestUntrustworthyAnswers(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `job j 'put a 1 x'; put b 1 p; ci; job test :`, nil)
	tree := wire.TreeKey(w.sh("git rev-parse work^{tree}"))
	for key := range w.index {
		w.cut = append(w.cut, key)
	}
	trace := w.trace()
	if !trace.Commits[0].Unsure || len(trace.Notes) != 1 || !slices.Contains(ids(trace.Records), "test") {
		t.Errorf("with every key cut, got %+v", trace)
	}

	w.cut = nil
	w.index[tree][0] = bytes.Replace(w.index[tree][0], []byte(`"final_outcome":"pass"`), []byte(`"final_outcome":"fail"`), 1)
	for key := range w.index {
		w.index[key] = w.index[tree]
	}
	if _, err := w.try(); verify.RuleOf(err) == "" {
		t.Errorf("an altered record gave %v", err)
	}
}
