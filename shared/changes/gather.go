package changes

import (
	"slices"
	"time"

	"github.com/countersign/countersign/shared/record"
)

// An Index finds the records that bear on one repository's changes. It keeps any error for its owner to ask about.
type Index interface {
	// Pull returns the reviews and the merge links of a pull request.
	Pull(number string) ([]*record.Forge, []*record.Merge)
	// Verdicts returns the repository's that have one of those [VerdictKeys].
	Verdicts(keys []string) []*record.Verdict
	Jobs(ids []string) []*Job
	// Admin returns the links that have one of those [AdminKeys], and Rules those of the repository's trust rules.
	Admin(keys []string) []*record.Admin
	Rules() []*record.Admin
	// Landed reports whether a merge or a push left the branch at a commit, or a push found it there.
	Landed(commit string) bool
	// FirstVerdict returns the first that shows the gate was on, or nil.
	FirstVerdict() *Sealing
}

// Gather finds the evidence of a pull request's merge. With no event, the pull request must have a link.
func Gather(index Index, event *record.Forge, number string) *Evidence {
	e := &Evidence{Event: event, Jobs: map[string]*Job{}, Landed: map[string]bool{}}
	e.Reviews, e.Links = index.Pull(number)
	if event == nil && len(e.Links) == 0 {
		return e // the index has failed
	}
	c := e.describe()
	first := index.FirstVerdict()
	e.Gated = first != nil && precedes(first.Seq, time.UnixMilli(first.At), &c)
	var keys, hosts, invites []string
	for _, headOrURL := range slices.Concat(e.commits(&c), e.urls(&c)) {
		keys = append(keys, verdictKey(headOrURL))
	}
	e.Verdicts = index.Verdicts(keys)
	for _, v := range e.Verdicts {
		hosts = append(hosts, HostKey(v.Execution.DaemonID.Or("")))
		if v.Head == c.Commit {
			e.Landed[v.Base.String()] = index.Landed(v.Base.String())
			for _, judged := range v.Commits.Or(nil) {
				e.Landed[judged.Commit] = index.Landed(judged.Commit)
			}
		}
	}
	for _, job := range index.Jobs(e.jobIDs()) {
		e.Jobs[job.ID], hosts = job, append(hosts, HostKey(job.Host))
	}
	slices.Sort(hosts)
	ofHosts := index.Admin(slices.Compact(hosts))
	for _, link := range ofHosts {
		if invite, ok := link.Host.Or(record.Enrolment{}).InviteID.Get(); ok {
			invites = append(invites, InviteKey(invite))
		}
	}
	e.Admin = slices.Concat(index.Rules(), ofHosts, index.Admin(invites))
	return e
}

// VerdictKeys returns those by which a verdict is found. One that can't count has none.
func VerdictKeys(v *record.Verdict) []string {
	if !inOwnFleets(v) {
		return nil
	}
	keys := []string{verdictKey(v.Head.String())}
	if url, ok := v.PRURL.Get(); ok {
		keys = append(keys, verdictKey(url))
	}
	return keys
}

// AdminKeys returns those by which a link about a host, or an invite's revocation, is found.
func AdminKeys(link *record.Admin) (keys []string) {
	if host, ok := link.Host.Get(); ok {
		keys = append(keys, HostKey(host.DaemonID))
	}
	if invite, ok := link.Invite.Get(); ok && revokesInvite(link) {
		keys = append(keys, InviteKey(invite.ID))
	}
	return keys
}

func revokesInvite(link *record.Admin) bool {
	return link.Action == record.InviteRevoked && link.Invite.IsKnown() && link.Revocation.IsKnown()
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
