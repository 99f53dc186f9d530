package mergegate

import (
	"fmt"
	"testing"

	"github.com/countersign/countersign/shared/record"
)

func TestWhatAnApprovalHoldsThrough(t *testing.T) {
	const (
		approve = editList + commit + "; git tag approved; "
		// squash leaves the index on top of a commit, as one commit of pr.
		squash = `squash() { git checkout -qB pr "$(git commit-tree -p "$1" -m squash "$(git write-tree)")"; }; `
		queue  = approve + mainMoves + "git checkout -qB pr main; "
	)
	for name, c := range map[string]struct {
		script string
		holds  bool
	}{
		"a queue's merge":  {queue + "git merge -q --no-ff --no-edit approved", true},
		"a queue's squash": {queue + "git merge -q --squash approved" + commit, true},
		"a queue's rebase": {queue + "git cherry-pick approved", true},
		"a range that holds another pull request too": {queue + "add other; git merge -q --no-edit approved", false},
		"an older base, which brings back what main took out": {
			"git checkout -q main; add door; git checkout -qB pr; " + approve +
				"git checkout -q main; git revert --no-edit @; git checkout -q pr; squash main~2", false,
		},
		"a merge driver of the work's own, which brings back what main took out": {
			"echo 'list merge=union' >.gitattributes; " + approve + "git checkout -q main; sed -i 29d list" + commit +
				"; git checkout -qB pr; git checkout approved .gitattributes" + commit +
				"; git merge -q --no-edit approved; grep -qx 29 list", false,
		},
		"a rule undone between two merge bases": {
			"git checkout -q main; echo stricter >AGENTS.md" + commit + "; git tag strict; git checkout -q pr; " +
				"GIT_COMMITTER_DATE=2040-01-01T00:00:00Z add other; git checkout -q main; git merge -q --no-edit pr; git checkout -q pr; " +
				approve + "git merge -q --no-edit -s ours strict", false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, shop+"; "+squash+c.script)
			head, err := w.gate.History.Commit(t.Context(), "pr")
			must(t, err)
			why, err := w.gate.outgrown(t.Context(), approvalQuery{Base: w.id("main"), Head: head}, w.id("approved"))
			if err != nil || (why == "") != c.holds {
				t.Errorf("got %q, %v", why, err)
			}
		})
	}
}

func TestAJobNamesAnApprovedCommitsDistantBase(t *testing.T) {
	t.Parallel()
	w := newWorld(t, shop)
	w.run(editList)
	v := sealedVerdict{Verdict: record.Verdict{HeadTree: known(w.id("pr^{tree}"))}}
	w.sh(fmt.Sprintf("%sgit checkout -q main; for i in $(seq %d); do git commit -q --allow-empty -m $i; done", mainMoves, maxForkSearch))
	w.sh("git rebase -q main pr")
	v.Base, w.gate.asked = known(w.id("main")), &lookups{}
	head, err := w.gate.History.Commit(t.Context(), "pr")
	must(t, err)
	if same, err := w.gate.rebasesBack(t.Context(), approvalQuery{Base: w.id("main"), Head: head}, v); err != nil || !same {
		t.Errorf("got %v, %v", same, err)
	}
}

func TestTheWorksMergeDriverCarriesNoVerdictOver(t *testing.T) {
	t.Parallel()
	w := newWorld(t, shop+"; echo 'list merge=union' >.gitattributes; sed -i '30a door' list"+commit)
	v := sealedVerdict{Verdict: record.Verdict{HeadTree: known(w.id("pr^{tree}")), Base: known(w.id("main"))}}
	w.sh("git checkout -q main; sed -i '30a lock' list" + commit + "; git checkout -qB pr main; " +
		"echo 'list merge=union' >.gitattributes; sed -i '30a door' list; sed -i /lock/d list" + commit)
	w.gate.asked = &lookups{}
	head, err := w.gate.History.Commit(t.Context(), "pr")
	must(t, err)
	if same, err := w.gate.rebasesBack(t.Context(), approvalQuery{Base: w.id("main"), Head: head}, v); err != nil || same {
		t.Errorf("work that also takes out main's line passed for the same: %v, %v", same, err)
	}
}
