package ledger

import (
	"slices"
	"strings"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// An Entry is a record of any kind that is ready to be linked and signed.
type Entry struct {
	id             string
	draft          canon.Object
	host           string
	idempotencyKey string
	lookups        []Lookup
	order          order
}

// Execution returns the entry for a host's attestation: a job's, an anchor or a verdict.
func Execution(a *record.Attestation) Entry {
	r := &a.Record
	host := r.Execution.DaemonID.Or("")
	e := Entry{
		id: r.RecordID, draft: a.Doc, host: host,
		idempotencyKey: r.Intent.IdempotencyKey.Or(""),
		lookups: known(append(fileLookups(r),
			ByHost(host),
			ByRepo(r.Subject.Repo.Or("")),
			ByCommit(r.Subject.HeadCommit.Or("")),
			ByTree(r.Subject.HeadTree.Or("")),
			ByKey(wire.PatchKey(r.Subject.Patch.Or(""))),
			ByPR(r.Delivery.PRURL.Or("")),
		)...),
	}
	if r.Refused() {
		e.lookups = append(e.lookups, RefusedIn(r.Subject.Repo.String()))
	}
	return e
}

// Merge returns the entry for a merge link. repo is that of the job's record.
func Merge(m record.Merge, repo string) (Entry, error) {
	draft, err := record.Draft(m)
	return Entry{
		id: m.RecordID, draft: draft,
		lookups: known(mergesOf(m.JobID), ByRepo(repo), ByCommit(m.MergeCommit.Or("")), ByPR(m.PRURL.Or(""))),
	}, err
}

// Forge returns the entry for a merge, a push or a review.
func Forge(f record.Forge) (Entry, error) {
	if err := f.Validate(); err != nil {
		return Entry{}, err
	}
	draft, err := record.Draft(f)
	pull := f.PullRequest.Or(record.PullRequest{})
	lookups := []Lookup{ByRepo(f.Repo.Or("")), ByPR(pull.URL.Or(""))}
	if review, ok := f.Review.Get(); ok {
		lookups = append(lookups, ByCommit(review.Commit.Or("")))
	}
	if merge, ok := f.Merge.Get(); ok {
		lookups = append(lookups, ByCommit(pull.Head.Or("")), ByCommit(merge.Commit.Or("")))
	}
	if push, ok := f.Push.Get(); ok {
		lookups = append(lookups, ByCommit(push.After.Or("")))
	}
	return Entry{id: f.RecordID, draft: draft, lookups: known(lookups...)}, err
}

// A Lookup selects the records that share one fact. The zero Lookup selects all.
type Lookup struct{ kind, value string }

// Key returns a name for the lookup within an org, fit for a table key.
func (l Lookup) Key(org string) string { return org + "#" + l.kind + "#" + keyHash(l.value) }

// ByRepo selects by host/owner/name, in any case.
func ByRepo(repo string) Lookup { return Lookup{"repo", strings.ToLower(repo)} }

// RefusedIn selects a repository's jobs that are [record.Record.Refused]. The name "unknown" selects those that name none.
func RefusedIn(repo string) Lookup { return Lookup{"refused", strings.ToLower(repo)} }

// ByCommit selects what [wire.CommitKey] finds.
func ByCommit(id string) Lookup { return Lookup{"commit", strings.ToLower(id)} }

// ByTree selects by head tree.
func ByTree(id string) Lookup { return Lookup{"tree", strings.ToLower(id)} }

// ByPR selects by pull request URL, case and a trailing slash aside.
func ByPR(url string) Lookup { return Lookup{"pr", strings.ToLower(strings.TrimRight(url, "/"))} }

// ByKey selects what a key finds.
func ByKey(key wire.Key) Lookup {
	kind, value, _ := strings.Cut(string(key), ":")
	return Lookup{kind, value}
}

// ByHost selects by daemon id.
func ByHost(daemonID string) Lookup { return Lookup{"host", daemonID} }

func mergesOf(jobID string) Lookup { return Lookup{"merges", jobID} }

// known drops the lookups of facts that were not given, so those match nothing. It drops repeats, which a commit can't hold.
func known(lookups ...Lookup) []Lookup {
	kept := lookups[:0]
	for _, l := range lookups {
		if record.Known(l.value).IsKnown() && !slices.Contains(kept, l) {
			kept = append(kept, l)
		}
	}
	return kept
}
