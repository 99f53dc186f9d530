package mergegate

import (
	"strings"
	"testing"

	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
)

// pull makes a branch pr of two commits, while main moves on to the tag moved.
const pull = `git checkout -qb pr; add one; add two; git checkout -q main; add other; git tag moved
`

// The ways to merge it, and to slip a file into the last commit.
const (
	merge  = "git merge -q --no-edit pr\n"
	squash = "git merge -q --squash pr; git commit -qm squash\n"
	rebase = "git cherry-pick base..pr\n"
	amend  = "echo x >extra; git add -A; git commit -q --amend --no-edit\n"
)

func TestMergedCommits(t *testing.T) {
	const link, byRebase, changed = "attested merge-link", "attested rebase", "changed merge"
	for name, c := range map[string]struct{ script, want string }{
		"merge":             {merge, link},
		"merge with more":   {merge + amend, changed},
		"resolved conflict": {"echo x >one; git add -A; git commit -qm x; git merge -q --no-edit -X ours pr", changed + "; no-record"},
		// The next two have the very tree of a plain merge, and bring in commits that no job saw.
		"merge of a later commit": {
			"git checkout -qb later pr; git commit -q --allow-empty -m x; git checkout -q main; git merge later", changed,
		},
		"merge of three": {
			merge + "git reset -q $(git commit-tree -m x -p moved -p pr -p $(git commit-tree -m x base^{tree}) HEAD^{tree})", changed,
		},
		"squash":                {squash, link},
		"squash with more":      {squash + amend, changed},
		"squash of a part":      {"git merge -q --squash pr~; git commit -qm squash", changed},
		"rebase":                {rebase, link + "; " + byRebase},
		"rebase after a push":   {"add pushed\n" + rebase, link + "; " + byRebase + "; no-record"},
		"rebase with more":      {rebase + amend, changed + "; no-record"},
		"rebase, first changed": {"git cherry-pick pr~\n" + amend + "git cherry-pick pr", link + "; no-record"},
		"last commit picked":    {"git cherry-pick pr", link},
		"squash after a push":   {"add pushed\n" + squash, link + "; no-record"},
		// The first commit is its original's twin, but the last is not, so this is no rebase.
		"first picked, then a squash": {
			"git checkout -q pr; add three; git checkout -q main; git cherry-pick pr~\n" + squash, link + "; no-record",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, pull+c.script)
			w.sealMerged(w.job("j", "pr"), "main", nil)
			w.want("moved..main", strings.Split(c.want, "; ")...)
		})
	}
}

func TestWhatALinkMustSay(t *testing.T) {
	url := func(address string) func(*record.Merge) {
		return func(m *record.Merge) { m.PRURL = known("https://" + address) }
	}
	for name, c := range map[string]struct {
		edit func(*record.Merge)
		want string
	}{
		"another case":         {url(strings.ToUpper(repo) + "/pull/7"), "attested merge-link"},
		"a fork":               {url("git.example/fork/shop/pull/7"), "unsatisfied pull-request"},
		"a longer name":        {url(repo + "2/pull/7"), "unsatisfied pull-request"},
		"a repository below":   {url(repo + "/pulls/pull/7"), "unsatisfied pull-request"},
		"no pull request":      {func(m *record.Merge) { m.PRURL = record.Text{} }, "unsatisfied pull-request"},
		"a push after the job": {func(m *record.Merge) { m.HeadMatches = record.Known(false) }, "changed head-matches"},
		"an unknown match":     {func(m *record.Merge) { m.HeadMatches = record.Fact[bool]{} }, "unsatisfied head-matches"},
		"an unknown head":      {func(m *record.Merge) { m.MergedHead = record.Text{} }, "unsatisfied head-matches"},
		"another head":         {func(m *record.Merge) { m.MergedHead = known(strings.Repeat("a", 40)) }, "unsatisfied head-matches"},
		"an unknown commit":    {func(m *record.Merge) { m.MergeCommit = record.Text{} }, "no-record"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, pull+merge)
			w.sealMerged(w.job("j", "pr"), "main", c.edit)
			w.want("moved..main", c.want)
		})
	}
}

func TestLinkedJobMustMeetTheTerms(t *testing.T) {
	t.Parallel()
	w := newWorld(t, pull+rebase)
	w.sealMerged(failed(w.job("j", "pr")), "main", nil)
	w.want("moved..main", "unsatisfied outcome", "no-record")
}

func TestLinkedJobIsHeldToItsCommitsTree(t *testing.T) {
	t.Parallel()
	w := newWorld(t, pull+merge)
	r := w.job("j", "pr")
	r.Subject.HeadTree = known(w.id("pr~^{tree}"))
	w.sealMerged(r, "main", nil)
	w.want("moved..main", "unsatisfied tree")
}

func TestSquashNeedsTheJobsCommit(t *testing.T) {
	t.Parallel()
	w := newWorld(t, pull+squash)
	w.sealMerged(w.job("j", "pr"), "main", nil)
	w.sh("git branch -D pr; git reflog expire --expire=now --all; rm -f .git/ORIG_HEAD; git prune")
	w.want("moved..main", "unsatisfied merge")
}

func TestFastForward(t *testing.T) {
	t.Parallel()
	w := newWorld(t, pull+"git checkout -q pr\n"+"git merge -q --no-edit main")
	w.sealMerged(w.job("j", "pr"), "pr", nil)
	w.want("pr~..pr", "attested tree")
	delete(w.listings, w.id("pr^{tree}"))
	w.want("pr~..pr", "attested merge-link")
}

func TestListedLinkMustBeInTheBundle(t *testing.T) {
	t.Parallel()
	w := newWorld(t, pull+merge)
	w.sealMerged(w.job("j", "pr"), "moved", nil)
	w.claim(w.id("main"), record.Merge{Header: record.Header{Ver: record.VerMerge}, JobID: "j", MergeCommit: known(w.id("main"))})
	w.want("moved..main", "no-record")
	w.gate.Hosts = keyset.Set{recordtest.Public(recordtest.Key("other"))}
	w.want("moved..main", "unsatisfied proof")
}

func TestChangedOutranksUnsatisfied(t *testing.T) {
	t.Parallel()
	w := newWorld(t, pull+merge)
	w.sealMerged(w.job("pushed", "pr"), "main", func(m *record.Merge) { m.HeadMatches = record.Known(false) })
	w.sealMerged(failed(w.job("failed", "pr")), "main", nil)
	w.want("moved..main", "changed head-matches outcome")
	w.sealMerged(w.job("good", "pr"), "main", nil)
	w.want("moved..main", "attested merge-link")
}

func TestFailingLinkLeavesATreeAttested(t *testing.T) {
	t.Parallel()
	w := newWorld(t, pull+merge+amend)
	w.sealMerged(w.job("j", "pr"), "main", nil)
	w.sealJob(w.job("again", "main"))
	w.want("moved..main", "attested tree")
}
