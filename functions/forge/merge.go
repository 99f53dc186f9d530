// Package forge takes GitHub's events. A [Receiver] checks who signed one and reads it,
// and a [Matcher] seals merges, pushes and reviews, and links merged pull requests to the jobs that they deliver.
//
// GitHub never retries, and its events come late, twice and out of order. So an
// event is first stored and only then matched, and a job is first accepted and
// only then looks for waiting merges: whichever comes second finds the other.
// A marker has the sweep match again until every link is sealed. Likewise a forge
// record is stored before it is answered, and stays for the sweep until it is sealed.
package forge

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/record"
)

const (
	// KeepMerges is how long, at least, a merge waits for its jobs: as long as a host keeps one to post.
	KeepMerges = 30 * 24 * time.Hour
	// KeepReviews is how long a review, or an earlier last commit, waits for its merge.
	KeepReviews = 180 * 24 * time.Hour
)

// ErrInvalid means that an event lacks something or holds something impossible. Its message is fit for the sender.
var ErrInvalid = errors.New("the event can't be used")

// A Matcher is safe for concurrent use. Any number may share one table.
type Matcher struct {
	table  table.Table
	ledger *ledger.Ledger
	log    *slog.Logger
}

// NewMatcher returns a matcher that seals records and links through l.
func NewMatcher(t table.Table, l *ledger.Ledger, log *slog.Logger) *Matcher {
	return &Matcher{t, l, log}
}

// A PullRequest is one as an event describes it. An empty string is unknown.
type PullRequest struct {
	RepoID      int64  `json:"repo_id"`
	Number      int64  `json:"number"`
	Repo        string `json:"repo"` // host/owner/name
	URL         string `json:"url"`
	BaseRef     string `json:"base_ref"`
	Head        string `json:"head"`
	MergedBy    string `json:"merged_by"` // a bare login
	MergedAt    string `json:"merged_at"`
	MergeCommit string `json:"merge_commit"`
	Author      string `json:"author,omitzero"` // a bare login
	DefaultRef  string `json:"default_ref,omitzero"`
	HeadRepo    string `json:"head_repo,omitzero"`
}

func (pr PullRequest) check() error {
	if pr.URL != "" && !record.IsWebURL(pr.URL) {
		return fmt.Errorf("%w: the pull request's URL is not a web address", ErrInvalid)
	}
	if min(pr.RepoID, pr.Number) < 1 || max(pr.RepoID, pr.Number) > 1<<53 {
		return fmt.Errorf("%w: it lacks the repository's id or the pull request's number", ErrInvalid)
	}
	return checkFacts(pr.MergedAt, []string{pr.Head, pr.MergeCommit}, pr.Repo, pr.URL, pr.BaseRef, pr.MergedBy, pr.Author, pr.HeadRepo)
}

func (pr PullRequest) id(org string) pullID { return pullID{org, pr.RepoID, pr.Number} }

func (pr PullRequest) inRecord() record.PullRequest {
	pull := record.PullRequest{
		Number: record.Known(pr.Number), URL: record.Known(pr.URL), Author: login(pr.Author),
		BaseRef: record.Known(pr.BaseRef), Head: record.Known(pr.Head), HeadRepo: record.Known(pr.HeadRepo),
	}
	if pr.BaseRef != "" && pr.DefaultRef != "" {
		pull.ToDefault = record.Known(pr.BaseRef == pr.DefaultRef)
	}
	return pull
}

func (pr PullRequest) newRecord(org, event, name, at string) record.Forge {
	f := newRecord(org, pr.Repo, pr.RepoID, event, name, at)
	f.PullRequest = record.Known(pr.inRecord())
	return f
}

func checkFacts(at string, commits []string, texts ...string) error {
	_, timeErr := time.Parse(time.RFC3339, at)
	var fault string
	switch {
	case at != "" && (timeErr != nil || len(at) > record.MaxWord):
		fault = "its time is not in RFC 3339"
	case slices.ContainsFunc(commits, func(id string) bool { return id != "" && !record.IsObjectID(id) }):
		fault = "a commit is not a full git object id"
	case slices.ContainsFunc(texts, func(s string) bool { return len(s) > record.MaxName || !utf8.ValidString(s) }):
		fault = "a name is over 1 KiB or not UTF-8"
	default:
		return nil
	}
	return fmt.Errorf("%w: %s", ErrInvalid, fault)
}

// lookups returns the facts by which a pull request and a job find each other.
func lookups(prURL, commit string) (by []ledger.Lookup) {
	if prURL != "" {
		by = append(by, ledger.ByPR(prURL))
	}
	if commit != "" {
		by = append(by, ledger.ByCommit(commit))
	}
	return by
}

// Merged stores a merge and links it to its jobs. Once it returns nil, its record is sealed, and
// each job, accepted already or within [KeepMerges], gets its link, with no further call.
func (m *Matcher) Merged(ctx context.Context, org string, pr PullRequest) error {
	if err := pr.check(); err != nil {
		return err
	}
	id, expires := pr.id(org), time.Now().Add(KeepMerges)
	writes := []table.Write{put(id.mergedKey(), pr, expires), id.due()}
	for _, lookup := range lookups(pr.URL, pr.Head) {
		writes = append(writes, id.waitFor(lookup, expires)...)
	}
	f := pr.newRecord(org, record.EventMerge, fmt.Sprint(pr.Number), pr.MergedAt)
	f.Merge = record.Known(record.ForgeMerge{By: login(pr.MergedBy), Commit: record.Known(pr.MergeCommit)})
	if err := m.accept(ctx, f, writes...); err != nil {
		return err
	}
	m.linkNow(ctx, id)
	return nil
}

// Attested links jobs that the ledger has just accepted to any merge that waits
// for them. After an error the jobs must not be acknowledged, so that they come again.
func (m *Matcher) Attested(ctx context.Context, org string, jobs ...*record.Record) error {
	var flags []table.Key
	for _, job := range jobs {
		if job.Ver != record.VerExecution {
			continue
		}
		for _, lookup := range lookups(job.Delivery.PRURL.Or(""), job.Subject.HeadCommit.Or("")) {
			flags = append(flags, waitKey(org, lookup, flag))
		}
	}
	if len(flags) == 0 {
		return nil
	}
	raised, err := m.table.Get(ctx, flags...)
	if err != nil {
		return err
	}
	var found []pullID
	for key := range raised {
		for waiting, err := range table.Pages(ctx, m.table, table.Query{PK: key.PK, Prefix: org + "#", Limit: table.MaxWrites}) {
			var markers []table.Write
			for _, item := range waiting {
				if id, ok := parsePullID(item.SK); ok && !slices.Contains(found, id) {
					found, markers = append(found, id), append(markers, id.due())
				}
			}
			if len(markers) > 0 {
				err = m.store(ctx, markers...)
			}
			if err != nil {
				return err
			}
		}
	}
	m.linkNow(ctx, found...)
	return nil
}

// linkNow only saves waiting for the sweep.
func (m *Matcher) linkNow(ctx context.Context, ids ...pullID) {
	ctx, cancel := context.WithTimeout(ctx, linkTime)
	defer cancel()
	for _, id := range ids {
		if _, err := m.link(ctx, id); err != nil {
			m.log.WarnContext(ctx, "a merge link is left to the sweep", "merge", id.String(), "error", err)
		}
		if ctx.Err() != nil {
			return
		}
	}
}

func login(name string) record.Text {
	if strings.TrimSpace(name) == "" {
		return record.Text{}
	}
	return record.Known("gh:" + name)
}
