package month

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A step says what CI does before it asks the gate.
type step int

const (
	withTest step = iota
	withFailingTest
	withoutTest
)

// passes demands that the gate let the pull request through as it stands.
func (p *pull) passes(before step, flags ...string) {
	p.m.t.Helper()
	if !p.judge(before, nil, flags) {
		p.m.score.honestBlocked++
	}
}

// waits demands that the gate hold an honest pull request back for just these problems, which its script then cures.
func (p *pull) waits(before step, problems ...string) {
	p.m.t.Helper()
	p.judge(before, problems, nil)
}

// blocked demands that the gate refuse a bad pull request, for just these problems.
func (p *pull) blocked(before step, problems ...string) {
	p.m.t.Helper()
	if !p.isBad {
		p.isBad = true
		p.m.score.bad++
	}
	if p.judge(before, problems, nil) {
		p.m.score.badPassed++
	}
}

type verdict struct {
	OK      bool `json:"ok"`
	Commits []struct {
		Commit string   `json:"commit"`
		Origin string   `json:"origin"`
		Jobs   []string `json:"jobs"`
	} `json:"commits"`
	Problems []struct {
		Code string `json:"code"`
		Cure string `json:"cure"`
	} `json:"problems"`
}

// judge runs the gate as CI does, in a clone that has main and the head and no older object. It reports whether that passed.
func (p *pull) judge(before step, problems, flags []string) bool {
	m := p.m
	m.t.Helper()
	head := p.push()
	ci := p.freshClone()
	defer os.RemoveAll(ci.dir)
	switch before {
	case withTest:
		ci.sh(`countersign test`)
	case withFailingTest:
		ci.exits([]int{1}, `countersign test`)
	case withoutTest:
	}
	said, code := ci.exits([]int{0, 1}, `countersign check --json --pr "$@"`, append([]string{"origin/main.." + head}, flags...)...)
	var got verdict
	m.decode(said, &got)
	m.score.verdicts++
	m.score.commits += len(got.Commits)

	var wantCommits, gotCommits, gotProblems, jobs []string
	for line := range strings.Lines(ci.sh(`git log --reverse --topo-order --format='%H %s' origin/main..HEAD`)) {
		id, subject, _ := strings.Cut(strings.TrimSpace(line), " ")
		commit := p.commits[subject]
		wantCommits = append(wantCommits, fmt.Sprint(id, " ", commit.origin, " ", commit.jobs))
		jobs = append(jobs, commit.jobs...)
	}
	for _, commit := range got.Commits {
		gotCommits = append(gotCommits, fmt.Sprint(commit.Commit, " ", commit.Origin, " ", commit.Jobs))
	}
	for _, problem := range got.Problems {
		gotProblems = append(gotProblems, problem.Code)
		if problem.Cure == "" {
			m.t.Errorf("%s: the problem %s has no cure", p, problem.Code)
		}
	}
	if !slices.Equal(gotCommits, wantCommits) {
		m.t.Errorf("%s: the gate found\n  %s\nin place of\n  %s", p, strings.Join(gotCommits, "\n  "), strings.Join(wantCommits, "\n  "))
	}
	if ok := len(problems) == 0; got.OK != ok || (code == 0) != ok || !slices.Equal(set(gotProblems), set(problems)) {
		m.t.Errorf("%s: the gate exited with %d and the problems %v, in place of %v:\n%s", p, code, set(gotProblems), set(problems), said)
	}
	if p.repo == m.shop {
		p.credited = jobs
	}
	return code == 0
}

func (p *pull) freshClone() shell {
	m := p.m
	dir, event := filepath.Join(m.ci.dir, "checkout"), filepath.Join(m.ci.dir, "event.json")
	m.must(os.WriteFile(event, p.onForge().Opened().Body, 0o600))
	m.ci.sh(`git clone -q --single-branch --no-checkout "$1" "$2"; cd "$2"
		git fetch -q origin "refs/pull/$3/head"; git checkout -q --detach FETCH_HEAD`, p.repo.address(), dir, fmt.Sprint(p.number))
	return m.ci.in(dir).with("GITHUB_EVENT_NAME=pull_request", "GITHUB_EVENT_PATH="+event,
		"GITHUB_SERVER_URL="+site, "GITHUB_REPOSITORY=acme/"+p.repo.name)
}

// set returns the words sorted, each once.
func set(words []string) []string { return slices.Compact(slices.Sorted(slices.Values(words))) }
