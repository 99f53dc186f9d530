package mergegate

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// shop gives main a source file, a test and a policy file, and starts the branch pr.
const shop = `seq 40 >list; seq -f 'check %g' 20 >a_test.go; echo rules >AGENTS.md; add first; git checkout -qb pr`

// Steps that pull requests share.
const (
	mainMoves   = `git checkout -q main; sed -i "1i$(git rev-parse @)" list a_test.go; git commit -qam moves; git checkout -q pr; `
	rebased     = mainMoves + "git rebase -q main"
	updated     = mainMoves + "git merge -q --no-edit main"
	editList    = "sed -i s/^30$/thirty/ list"
	editTest    = "echo more >>a_test.go"
	commit      = "; git add -A; git commit -qm work"
	withTrailer = "; git add -A; git commit -qm work -m 'Co-Authored-By: Claude <noreply@anthropic.com>'"
)

// run seals a job that runs script and commits the result. With no script, it is a test of HEAD.
func (w *world) run(script string, edits ...func(*record.Record)) string {
	w.Helper()
	if script != "" {
		script += commit
	}
	ids := strings.Fields(w.sh("git rev-parse @ @^{tree}; git merge-base main @\n" + script + "\ngit rev-parse @ @^{tree}"))
	r := passingJob(fmt.Sprint("j", len(w.docs)+1), ids[4])
	s := &r.Subject
	s.BaseCommit, s.BaseTree, s.ReviewedCommit, s.HeadCommit = known(ids[0]), known(ids[1]), known(ids[2]), known(ids[3])

	objects, err := w.gate.History.Objects(w.Context())
	must(w.T, err)
	defer objects.Close()
	diff := func(from, to string) ([]git.Change, []git.FilePatch) {
		a, aErr := objects.Tree(from)
		b, bErr := objects.Tree(to)
		changes, err := a.Diff(b)
		must(w.T, cmp.Or(aErr, bErr, err))
		patches, err := w.gate.History.Patches(w.Context(), a, b, changes)
		must(w.T, err)
		return changes, patches
	}
	own, patches := diff(ids[1], ids[4])
	changes := []record.Change{}
	for i, c := range own {
		change := record.Change{Path: c.Path, OldBlob: known(c.Old.ID), Blob: known(c.New.ID), Patch: known(patches[i].Digest)}
		change.Status = cmp.Or(map[string]string{c.Old.ID: record.StatusAdded, c.New.ID: record.StatusDeleted}[""], record.StatusModified)
		change.Added, change.Deleted = record.Known(patches[i].Added), record.Known(patches[i].Deleted)
		changes = append(changes, change)
	}
	s.Changes, s.FilesTouched, s.FilesTouchedCount = record.Known(changes), record.Known(git.Paths(own)), record.Known(int64(len(own)))
	if earlier, err := objects.Diff(ids[2], ids[1]); err == nil && len(earlier) > 0 {
		s.EarlierFiles, s.EarlierFilesCount = record.Known(git.Paths(earlier)), record.Known(int64(len(earlier)))
	}
	whole, patches := diff(ids[2], ids[4])
	s.Patch, r.Verification.Suite = known(git.PatchDigest(patches)), known(record.SuiteUnchanged)
	if tests := slices.DeleteFunc(git.Paths(whole), func(path string) bool { return !strings.Contains(path, "_test") }); len(tests) > 0 {
		r.Verification.Suite, r.Verification.SuiteFiles = known(record.SuiteHeld), record.Known(tests)
	}
	for _, edit := range edits {
		edit(&r)
	}
	w.sealJob(r)
	return r.JobID
}

func fails(r *record.Record)        { r.Verification.FinalOutcome = known(record.OutcomeFail) }
func unguarded(r *record.Record)    { r.Verification.FinalOutcome = record.Text{} }
func breaksSuite(r *record.Record)  { r.Verification.Suite = known(record.SuiteChanged) }
func breaksPolicy(r *record.Record) { r.Execution.Host.Integrity = known(record.IntegrityFailed) }

func (w *world) checkPull() (*PullReport, error) {
	target, err := LocatePull(w.Context(), w.gate.History, state.Home{}, "main..pr")
	if err != nil {
		return nil, err
	}
	return w.gate.CheckPull(w.Context(), target, func(string) string { return "" })
}

// wantProblems checks the codes of what holds the pull request back.
func (w *world) wantProblems(want ...string) *PullReport {
	w.Helper()
	report, err := w.checkPull()
	must(w.T, err)
	var got []string
	for _, problem := range report.Problems {
		got = append(got, problem.Code)
		if problem.Cure == "" {
			w.Errorf("%+v has no cure", problem)
		}
	}
	if !slices.Equal(got, want) || report.OK != (len(want) == 0) {
		w.Errorf("got %q, want %q: %+v", got, want, report)
	}
	return report
}

var pullRequests = map[string]func(w *world){
	"a person's work": func(w *world) {
		w.sh("git rm -q a_test.go" + commit)
		w.wantProblems()
		w.gate.Terms.Test = record.TestHead
		w.wantProblems("untested")
		w.run("")
		w.wantProblems()
		w.sh("git checkout -q main; add another; git rebase -q main pr")
		w.wantProblems("untested")
	},
	"a fix-up, a rebase and a merge": func(w *world) {
		w.run(editList+"; "+editTest, func(r *record.Record) { r.Execution.Host.Integrity = known(record.IntegrityUnconfigured) })
		w.sh("add fix; " + rebased + "; " + updated)
		if report := w.wantProblems(); len(report.Passes) != 1 || report.Commits[0].Origin != record.OriginAgent {
			w.Errorf("got %+v", report)
		}
		w.sh("sed -i '/check 9/d' a_test.go" + commit)
		w.wantProblems("suite-after-pass")
	},
	"agent work after the pass": func(w *world) {
		w.run(editList)
		w.run("seq -f 'new %g' 9 >new", unguarded)
		w.wantProblems("untested")
		w.sh("add fix")
		w.run("", func(r *record.Record) { r.Verification.TestCmd = known("true") })
		w.wantProblems("untested")
		w.run("")
		w.wantProblems()
		w.gate.Terms.Fleets = []string{"ci"}
		w.wantProblems("untested")
	},
	"a rebase that isn't clean": func(w *world) {
		w.run(editList + "; seq -f 'new %g' 9 >new")
		w.sh(rebased + "; sed -i 's/thirty/ thirty/' list; git commit -qa --amend --no-edit")
		w.wantProblems("untested")
	},
	"an accepted rule, moved to a look-alike place": func(w *world) {
		w.sh("git checkout -q main; yes rule | head -9 >AGENTS.md" + commit + "; git checkout -qB pr")
		w.gate.Terms.Accept = []string{w.run("sed -i 3aunless AGENTS.md")}
		w.sh(updated)
		w.wantProblems()
		w.sh("sed -i '4d; 7aunless' AGENTS.md" + commit)
		w.wantProblems("policy-changed")
	},
	"a folder moved, and rebased over a deletion in it": func(w *world) {
		w.sh("git checkout -q main; mkdir old; add old/kept; add old/dropped; git checkout -qB pr")
		w.run("mkdir new; git mv old/kept new")
		w.sh("git checkout -q main; git rm -q old/dropped" + commit + "; git rebase -q main pr")
		w.wantProblems()
	},
	"a pass on a base that nobody reviewed": func(w *world) {
		w.sh("git checkout -q main; echo >a_test.go" + commit + "; git checkout -qB pr")
		w.run(editList)
		w.sh("git branch -f main main~; git rebase -q --onto main @~")
		w.wantProblems("untested")
	},
	"an untested side branch": func(w *world) {
		w.run("seq -f 'new %g' 9 >new", unguarded)
		w.sh("git branch side; git reset -q --hard main")
		w.run(editList)
		w.sh("git merge -q --no-edit side")
		w.wantProblems("untested")
	},
	"a failure after a rebase": func(w *world) {
		w.run(editList)
		w.sh("git tag old; " + rebased)
		w.run("", fails)
		w.sh("git checkout -q old")
		w.run("")
		w.wantProblems("failure")
		w.sh(rebased)
		w.run("", fails)
		w.sh(rebased + "; add fix")
		w.wantProblems("failure")
		w.run("")
		if report := w.wantProblems(); !strings.Contains(strings.Join(report.Notes, "\n"), "the guard failed") {
			w.Errorf("the cleared failure isn't shown: %q", report.Notes)
		}
	},
	"refused work, edited and rebased": func(w *world) {
		refused := w.run("seq -f 'new %g' 9 >new", breaksPolicy)
		w.run("echo more >>new")
		w.run("echo again >>new")
		w.sh("git reset -q --soft main" + commit + "; " + rebased)
		w.wantProblems("failure")
		w.gate.Terms.Accept = []string{refused}
		w.wantProblems()
	},
	"a changed suite": func(w *world) {
		w.run(editTest, breaksSuite)
		w.wantProblems("suite-changed")
		w.run("", func(r *record.Record) { r.Verification.SuiteFiles = record.Known([]string{}) })
		w.wantProblems("suite-changed")
		w.gate.Terms.AllowSuiteChange = true
		if report := w.wantProblems(); len(report.Cured) != 1 || report.Cured[0].CuredBy != "--allow-suite-change" {
			w.Errorf("got %+v", report.Cured)
		}
	},
	"a test moved, and then out of reach": func(w *world) {
		w.run(editList + "; git mv a_test.go b_test.go")
		w.wantProblems()
		w.run("mkdir tests; git mv b_test.go tests/b.go", func(r *record.Record) {
			r.Verification.SuiteFiles = record.Known([]string{"a_test.go", "tests/b.go"})
		})
		w.wantProblems("test-deleted")
	},
	"an empty job": func(w *world) {
		w.sh(editList + withTrailer)
		w.run("")
		w.wantProblems("unrecorded-agent")
	},
	"rules in a merge": func(w *world) {
		w.sh("add fix; " + mainMoves + "git merge -q --no-commit main; git mv AGENTS.md notes; mkdir -p .github/workflows")
		w.sh("add .github/workflows/gate.yml")
		w.wantProblems("workflow-changed", "policy-changed")
	},
	"a rule undone between two merge bases": func(w *world) {
		w.sh("git checkout -q main; echo stricter >AGENTS.md" + commit + "; git tag strict; git checkout -q pr")
		w.sh("GIT_COMMITTER_DATE=2040-01-01T00:00:00Z add other; git checkout -q main; git merge -q --no-edit pr")
		w.sh("git checkout -q pr; git merge -q --no-edit -s ours strict")
		w.wantProblems("policy-changed")
	},
	"a fork's pass": func(w *world) {
		const fork = "git.example/someone/shop"
		w.names.Forks = []string{fork}
		w.run(editList, unguarded)
		w.run("", func(r *record.Record) { r.Subject.Repo = known(fork) })
		w.wantProblems()
	},
}

func TestPullRequests(t *testing.T) {
	for name, play := range pullRequests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			play(newWorld(t, shop))
		})
	}
}

// Whatever honest steps follow a pass, it holds, and it never stretches over an agent's later work.
func TestHonestStepsKeepAPass(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			w, random := newWorld(t, shop), rand.New(rand.NewPCG(seed, 0))
			steps := []string{rebased, updated, "add fix$(git rev-parse @)", "git commit -q --amend -m reworded"}
			w.run(editList + "; " + editTest)
			for range 4 {
				w.sh(steps[random.IntN(len(steps))])
			}
			w.wantProblems()
			w.run("seq -f 'new %g' 9 >new", unguarded)
			w.sh(steps[random.IntN(len(steps))])
			w.wantProblems("untested")
		})
	}
}

func TestPullNeedsATokenThatReadsEveryName(t *testing.T) {
	t.Parallel()
	w := newWorld(t, shop+"; add fix")
	w.names = wire.RepoNames{Earlier: []string{"git.example/acme/store"}, Forks: []string{"git.example/someone/shop"}}
	for _, caller := range []wire.Caller{{OrgID: org, Repos: []string{repo}}, {OrgID: org, DaemonID: "dmn_test"}} {
		w.caller = caller
		if report, err := w.checkPull(); err == nil || !strings.Contains(err.Error(), "KIWI_TOKEN") {
			t.Errorf("%+v: got %+v, %v", caller, report, err)
		}
	}
	w.caller = wire.Caller{OrgID: org, Repos: []string{repo}}
	if report, err := w.check("pr"); err == nil || !strings.Contains(err.Error(), "was once") {
		t.Errorf("without --pr: got %+v, %v", report, err)
	}
	w.caller = wire.Caller{OrgID: org, Repos: []string{repo, w.names.Earlier[0]}}
	if report := w.wantProblems(); !strings.Contains(strings.Join(report.Unchecked, "\n"), "someone/shop") {
		t.Errorf("the fork isn't named: %q", report.Unchecked)
	}
}

func TestRefusedWorkIsFoundWithoutListingAllOfIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, shop)
	w.run("echo open >door", breaksPolicy)
	w.sh("git mv door window; git commit -q --amend --no-edit; for name in 1 2 3 4 5; do add $name; done")
	w.run("")
	w.want("pr", "unsatisfied refused")
	for _, path := range []string{"/api/v1/records", "/api/v1/records/find"} {
		if n, _ := w.requests.Load(path); n.(*atomic.Int64).Load() != 1 {
			t.Errorf("%d requests for %s", n.(*atomic.Int64).Load(), path)
		}
	}
	w.cut = true
	w.want("pr", "unsatisfied refused")
}

func TestRangeAttestsNoRollback(t *testing.T) {
	for name, c := range map[string]struct{ since, want string }{
		"of another file":  {"add later", "unsatisfied rollback"},
		"of the same file": {"echo later >>list" + commit, "unsatisfied rollback"},
		"nothing is lost":  {"git reset -q --hard main; echo draft >>list" + commit, "attested tree"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, shop)
			w.run(editList)
			w.sh("git tag passed; " + c.since + "; git read-tree -u --reset passed; git commit -qm back")
			w.want("pr~..pr", c.want)
			w.run("")
			w.want("pr~..pr", "attested tree")
		})
	}
}

func TestLinkHidesNoFailureOfTheMergedTree(t *testing.T) {
	t.Parallel()
	w := newWorld(t, pull+rebase)
	w.sealJob(failed(w.job("last", "main")))
	w.sealJob(failed(w.job("first", "main~")))
	w.sealMerged(w.job("j", "pr"), "main", nil)
	w.want("moved..main", "unsatisfied outcome", "unsatisfied outcome")
}
