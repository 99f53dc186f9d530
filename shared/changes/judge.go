package changes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/shared/record"
)

// Judge describes one change, and finds its exceptions. The evidence must have an event or a link.
func Judge(evidence Evidence) Change {
	e := evidence.inOrder()
	if e.Event != nil && e.Event.Event == record.EventPush {
		return judgePush(e.Event)
	}
	c := e.describe()
	g := e.gate(&c)
	e.credit(&c, g)
	e.approve(&c, g)
	g.judge(&c, e.Gated)
	e.judgeJobs(&c, g)
	return c
}

func judgePush(f *record.Forge) Change {
	push, _ := f.Push.Get()
	c := Change{
		Kind: KindPush, Seq: f.Seq, At: TimeOf(f.At, f.Header), Repo: f.Repo, Commit: push.After, Before: push.Before, MergedBy: push.By,
		Branch: record.Known(strings.TrimPrefix(push.Ref.Or(""), "refs/heads/")),
	}
	if push.Forced.Or(false) {
		c.except(ForcedPush, "it rewrote the branch, which was at "+short(push.Before))
	} else {
		c.except(DirectPush, "no merged pull request accounts for it")
	}
	return c
}

// describe gives what the forge said of a merge.
func (e *Evidence) describe() Change {
	if f := e.Event; f != nil {
		pull, _ := f.PullRequest.Get()
		merge, _ := f.Merge.Get()
		return Change{
			Kind: KindMerge, Seq: f.Seq, At: TimeOf(f.At, f.Header), Repo: f.Repo, Branch: pull.BaseRef,
			Commit: merge.Commit, Head: pull.Head, PRURL: pull.URL, Author: pull.Author, MergedBy: merge.By,
		}
	}
	link := e.Links[0]
	return Change{
		Kind: KindMerge, Seq: link.Seq, At: TimeOf(link.MergedAt, link.Header), Repo: RepoOf(link.PRURL), Branch: link.BaseRef,
		Commit: link.MergeCommit, Head: link.MergedHead, PRURL: link.PRURL, MergedBy: link.ApprovedBy,
	}
}

// credit lists the jobs whose work was merged, with their agents, models and cost.
func (e *Evidence) credit(c *Change, g gate) {
	for _, link := range e.Links {
		if link.HeadMatches.Or(false) {
			c.Jobs = append(c.Jobs, link.JobID)
		}
	}
	named, _ := g.named()
	c.Jobs = append(c.Jobs, named...)
	slices.Sort(c.Jobs)
	c.Jobs = slices.Compact(c.Jobs)
	c.sumUp(e.Jobs)
}

// sumUp gives a change the agents, models and cost of its jobs.
func (c *Change) sumUp(jobs map[string]*Job) {
	c.Agents, c.Models, c.Cost = nil, nil, Cost{}
	for _, id := range c.Jobs {
		job := jobs[id]
		c.add(job)
		if job == nil {
			continue
		}
		c.Agents = with(c.Agents, job.Agent)
		for _, model := range job.Models {
			c.Models = with(c.Models, record.Known(model))
		}
	}
	slices.Sort(c.Agents)
	slices.Sort(c.Models)
}

// possible returns the jobs that worked on the pull request, and whose work no verdict shows to have been dropped.
// Without proof they get no credit, but a person's later commit must not clear what speaks against them.
func (e *Evidence) possible(g gate) (ids []string) {
	for _, link := range e.Links {
		job := e.Jobs[link.JobID]
		if job != nil && !job.Idle && (len(g.crediting) == 0 || link.HeadMatches.Or(false) || job.Seq > g.crediting[0].Seq) {
			ids = append(ids, job.ID)
		}
	}
	if len(g.crediting) == 0 && g.last != nil {
		ids = append(ids, slices.DeleteFunc(slices.Clone(g.last.Jobs.Or(nil)), func(id string) bool { return e.Jobs[id] == nil })...)
	}
	return ids
}

// judgeJobs finds the exceptions of the jobs that did or tested the work.
func (e *Evidence) judgeJobs(c *Change, g gate) {
	named, tests := g.named()
	seen := map[string]bool{}
	for _, id := range slices.Concat(named, tests) {
		seen[id] = true
	}
	possible := e.possible(g)
	for i, id := range slices.Concat(c.Jobs, tests, possible) {
		job := e.Jobs[id]
		if job == nil {
			c.except(MissingJob, "the chain has no record of job "+id)
			continue
		}
		// Later work may have put the suite back: the verdict that saw a job knows better, and so does the head's own job.
		outdated := seen[id] && !slices.Contains(tests, id) || len(c.Jobs) > 0 && i >= len(c.Jobs)+len(tests)
		if job.SuiteChanged && !outdated {
			c.except(SuiteChanged, "the reviewed tests did not pass in job "+id)
		}
		if e.inDoubt(job.Host, job.Seq) {
			c.except(HostInDoubt, fmt.Sprintf("a revocation puts job %s, of host %s, in doubt", id, job.Host))
		}
	}
	for _, id := range possible {
		if len(g.crediting) > 0 && !seen[id] {
			c.except(UnseenWork, fmt.Sprintf("job %s worked on it, and the verdict doesn't name that job", id))
		}
	}
}

// RepoOf returns the repository in a pull request's URL.
func RepoOf(url record.Text) record.Text {
	repo, _ := splitURL(url)
	return record.Known(record.RepoName(repo))
}

func splitURL(url record.Text) (repo, number string) {
	const between = "/pull/"
	at := strings.LastIndex(url.Or(""), between)
	if at < 0 {
		return "", ""
	}
	return url.String()[:at], url.String()[at+len(between):]
}

func short(commit record.Text) string { return commit.String()[:min(len(commit.String()), 12)] }
