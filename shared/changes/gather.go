package changes

import (
	"iter"
	"slices"
	"time"

	"github.com/countersign/countersign/shared/record"
)

// merged yields the evidence of each merge in the period.
func (f *Fold) merged(r *repo) iter.Seq[*Evidence] {
	return func(yield func(*Evidence) bool) {
		r.gatedSince, r.tips = f.firstVerdict(r), r.landed()
		defer func() { r.tips = nil }()
		gather := func(m move) *Evidence {
			if !f.query.holds(m.time()) {
				return nil
			}
			event := load[record.Forge](&f.store, m.place)
			return f.gather(r, event, event.PullRequest.Or(record.PullRequest{}).Number.String())
		}
		for e := range mapped(r.merges, gather) {
			if e != nil && !yield(e) {
				return
			}
		}
		for _, at := range r.links {
			number := numberOf(load[record.Merge](&f.store, at))
			if f.store.err != nil {
				return
			}
			isFirst := slices.Index(f.store.find(pullKey("link", r.id, number)), at) == 0
			if isFirst && len(f.store.find(pullKey("merge", r.id, number))) == 0 && !yield(f.gather(r, nil, number)) {
				return
			}
		}
	}
}

func (f *Fold) gather(r *repo, event *record.Forge, number string) *Evidence {
	s := &f.store
	e := &Evidence{
		Event: event, Jobs: map[string]*Job{}, Landed: map[string]bool{}, Admin: slices.Clone(r.rules),
		Reviews: loadAll[record.Forge](s, pullKey("review", r.id, number)), Links: loadAll[record.Merge](s, pullKey("link", r.id, number)),
	}
	c := e.describe()
	e.Gated = r.gatedSince != nil && precedes(r.gatedSince.seq, time.UnixMilli(r.gatedSince.at), &c)
	var places []place
	for _, key := range slices.Concat(e.commits(&c), e.urls(&c)) {
		places = append(places, s.find(verdictKey(key))...)
	}
	slices.Sort(places)
	hosts := map[string]bool{}
	for _, at := range slices.Compact(places) {
		if v := load[record.Verdict](s, at); f.bore(r, v.Repo.String(), v.Seq) {
			e.Verdicts, hosts[v.Execution.DaemonID.Or("")] = append(e.Verdicts, v), true
		}
	}
	for _, v := range e.Verdicts {
		if v.Head == c.Commit {
			e.Landed[v.Base.String()] = r.tips[digestOf(v.Base.String())]
			for _, judged := range v.Commits.Or(nil) {
				e.Landed[judged.Commit] = r.tips[digestOf(judged.Commit)]
			}
		}
	}
	for _, id := range e.jobIDs() {
		for _, job := range loadAll[Job](s, jobKey(id)) {
			e.Jobs[job.ID], hosts[job.Host] = job, true
		}
	}
	for host := range hosts {
		for _, link := range loadAll[record.Admin](s, hostKey(host)) {
			invite := link.Host.Or(record.Enrolment{}).InviteID
			e.Admin = append(append(e.Admin, link), loadAll[record.Admin](s, inviteKey(invite.String()))...)
		}
	}
	return e
}

// commits returns those whose verdicts bear on a merge.
func (e *Evidence) commits(c *Change) []string {
	commits := with(with(nil, c.Head), c.Commit)
	for _, r := range e.reviewsAt(c) {
		commits = with(commits, r.Commit)
	}
	return commits
}

// urls returns those that the pull request is known to have had.
func (e *Evidence) urls(c *Change) []string {
	urls := with(nil, c.PRURL)
	for _, review := range e.Reviews {
		urls = with(urls, review.PullRequest.Or(record.PullRequest{}).URL)
	}
	return urls
}

func (e *Evidence) jobIDs() (ids []string) {
	for _, link := range e.Links {
		ids = append(ids, link.JobID)
	}
	for _, v := range e.Verdicts {
		ids = append(append(ids, v.Jobs.Or(nil)...), v.Tests.Or(nil)...)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
