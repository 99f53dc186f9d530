package forge

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// maxHeads bounds the work for one merge, however often its branch was pushed.
const maxHeads = 200

// A match is a merge, and all that a job may know it by.
type match struct {
	PullRequest
	names []string // of its repository
	urls  []string // under each of those
	heads []string // every commit that was its last at some time
}

// Moved notes an open pull request's last commit and the one before, so that their jobs get links whatever is pushed later.
func (m *Matcher) Moved(ctx context.Context, org string, pr PullRequest, before, at string) error {
	if err := pr.check(); err != nil {
		return err
	}
	id := pr.id(org)
	writes := []table.Write{id.due()} // in case the merge came first
	for _, commit := range slices.Compact([]string{before, pr.Head}) {
		if record.IsObjectID(commit) {
			writes = append(writes, put(table.Key{PK: id.headsPK(), SK: commit}, nil, time.Now().Add(KeepReviews)))
			writes = append(writes, id.waitFor(ledger.ByCommit(commit), time.Now().Add(KeepMerges))...)
		}
	}
	if err := m.store(ctx, writes...); err != nil {
		return err
	}
	return m.noteNames(ctx, org, pr.RepoID, pr.Repo, pr.inRecord(), at)
}

// matchOf also has jobs that are yet to come find the merge by its other URLs, until it expires.
func (m *Matcher) matchOf(ctx context.Context, id pullID, pr PullRequest, expires time.Time) (match, error) {
	found := match{pr, []string{pr.Repo}, []string{pr.URL}, []string{pr.Head}}
	heads, err := m.table.Range(ctx, table.Query{PK: id.headsPK(), Limit: maxHeads})
	if err != nil {
		return found, err
	}
	for _, item := range heads {
		if item.SK != pr.Head {
			found.heads = append(found.heads, item.SK)
		}
	}
	others, err := m.ledger.Names(ctx, id.org, pr.Repo, pr.RepoID)
	if err != nil || len(others.Earlier) == 0 {
		return found, err
	}
	found.names = append(found.names, others.Earlier...)
	_, path, _ := strings.Cut(pr.Repo, "/")
	site, ok := strings.CutSuffix(pr.URL, "/"+path+pr.tail())
	if !ok {
		return found, nil
	}
	var writes []table.Write
	for _, name := range others.Earlier {
		_, path, _ := strings.Cut(name, "/")
		url := site + "/" + path + pr.tail()
		found.urls, writes = append(found.urls, url), append(writes, id.waitFor(ledger.ByPR(url), expires)...)
	}
	return found, m.store(ctx, writes...)
}

// tail is how the pull request's URL ends under any name of its repository.
func (pr PullRequest) tail() string { return fmt.Sprint("/pull/", pr.Number) }

func (pr match) lookups() (by []ledger.Lookup) {
	for _, url := range pr.urls {
		by = append(by, lookups(url, "")...)
	}
	for _, head := range pr.heads {
		by = append(by, lookups("", head)...)
	}
	return by
}

func (m *Matcher) delivers(ctx context.Context, pr match, r *record.Record) (bool, error) {
	if changedNothing(r.Subject) || isAfter(r.Intent.SubmittedAt.Or(""), pr.MergedAt) {
		return false, nil
	}
	named := among(pr.urls, r.Delivery.PRURL)
	if among(pr.names, r.Subject.Repo) || among([]string{pr.HeadRepo}, r.Subject.Repo) {
		return named || among(pr.heads, r.Subject.HeadCommit), nil
	}
	// The same last commit under the same number is this pull request, by a name that no event ever gave.
	renamed := record.Is(r.Subject.HeadCommit, pr.Head) && strings.HasSuffix(strings.TrimRight(r.Delivery.PRURL.Or(""), "/"), pr.tail())
	if !named && !renamed {
		return false, nil
	}
	// The link would credit the job with that merge, and its bundle would tell the host who approved it.
	repos, err := m.ledger.ReposOf(ctx, r.OrgID, r.Execution.DaemonID.String())
	return slices.ContainsFunc(pr.names, func(name string) bool { return wire.Covers(repos, name) }), err
}

func among(names []string, fact record.Text) bool {
	return fact.IsKnown() && slices.ContainsFunc(names, func(name string) bool { return record.SameName(name, fact.String()) })
}

// changedNothing goes by the best that the record has. Another harness may say nothing of its files, and gets its link.
// Unlike [record.Subject.Unchanged], it lets two trees that differ outweigh a count of no files, and falls back on the commits.
func changedNothing(s record.Subject) bool {
	switch {
	case s.BaseTree.IsKnown() && s.HeadTree.IsKnown():
		return s.BaseTree == s.HeadTree
	case s.FilesTouchedCount.IsKnown():
		return record.Is(s.FilesTouchedCount, 0)
	}
	return s.HeadCommit.IsKnown() && s.HeadCommit == s.BaseCommit
}
