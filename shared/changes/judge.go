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
		Kind: KindPush, Seq: f.Seq, At: timeOf(f.At, f.Header), Repo: f.Repo, Commit: push.After, Before: push.Before, MergedBy: push.By,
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
			Kind: KindMerge, Seq: f.Seq, At: timeOf(f.At, f.Header), Repo: f.Repo, Branch: pull.BaseRef,
			Commit: merge.Commit, Head: pull.Head, PRURL: pull.URL, Author: pull.Author, MergedBy: merge.By,
		}
	}
	link := e.Links[0]
	return Change{
		Kind: KindMerge, Seq: link.Seq, At: timeOf(link.MergedAt, link.Header), Repo: repoOf(link.PRURL), Branch: link.BaseRef,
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
	if g.crediting != nil {
		c.Jobs = append(c.Jobs, g.crediting.Jobs.Or(nil)...)
	}
	slices.Sort(c.Jobs)
	c.Jobs = slices.Compact(c.Jobs)
	for _, id := range c.Jobs {
		job := e.Jobs[id]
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

// judgeJobs finds the exceptions of the jobs that did or tested the work.
func (e *Evidence) judgeJobs(c *Change, g gate) {
	var tests []string
	seen := map[string]bool{}
	if v := g.crediting; v != nil {
		tests = v.Tests.Or(nil)
		for _, id := range slices.Concat(v.Jobs.Or(nil), tests) {
			seen[id] = true
		}
	}
	for _, id := range slices.Concat(c.Jobs, tests) {
		job := e.Jobs[id]
		if job == nil {
			c.except(MissingJob, "the chain has no record of job "+id)
			continue
		}
		// Of a job that it saw, the verdict knows better: later work may have put the suite back.
		if job.SuiteChanged && (!seen[id] || slices.Contains(tests, id)) {
			c.except(SuiteChanged, "the reviewed tests did not pass in job "+id)
		}
		if e.inDoubt(job.Host, job.Seq) {
			c.except(HostInDoubt, fmt.Sprintf("a revocation puts job %s, of host %s, in doubt", id, job.Host))
		}
	}
	for _, link := range e.Links {
		job := e.Jobs[link.JobID]
		if g.crediting == nil || job == nil || job.Idle || seen[job.ID] {
			continue
		}
		// The gate could have found an earlier job, so that one's work was dropped from the pull request.
		if link.HeadMatches.Or(false) || job.Seq > g.crediting.Seq {
			c.except(UnseenWork, fmt.Sprintf("job %s worked on it, and the verdict doesn't name that job", job.ID))
		}
	}
}

// repoOf returns the repository in a pull request's URL.
func repoOf(url record.Text) record.Text {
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
