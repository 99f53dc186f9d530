package ledger

import (
	"strings"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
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

// Execution returns the entry for a host's attestation: a job's or an anchor.
func Execution(a *record.Attestation) Entry {
	r := &a.Record
	host := r.Execution.DaemonID.Or("")
	e := Entry{
		id: r.RecordID, draft: a.Doc, host: host,
		idempotencyKey: r.Intent.IdempotencyKey.Or(""),
		lookups: known(
			ByHost(host),
			ByRepo(r.Subject.Repo.Or("")),
			ByCommit(r.Subject.HeadCommit.Or("")),
			ByTree(r.Subject.HeadTree.Or("")),
			ByPR(r.Delivery.PRURL.Or("")),
		),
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

// A Lookup selects the records that share one fact. The zero Lookup selects all.
type Lookup struct{ kind, value string }

// Key returns a name for the lookup within an org, fit for a table key.
func (l Lookup) Key(org string) string { return org + "#" + l.kind + "#" + keyHash(l.value) }

// ByRepo selects by host/owner/name, in any case.
func ByRepo(repo string) Lookup { return Lookup{"repo", strings.ToLower(repo)} }

// RefusedIn selects a repository's jobs that are [record.Record.Refused]. The name "unknown" selects those that name none.
func RefusedIn(repo string) Lookup { return Lookup{"refused", strings.ToLower(repo)} }

// ByCommit selects jobs by head commit, and merges by merge commit.
func ByCommit(id string) Lookup { return Lookup{"commit", strings.ToLower(id)} }

// ByTree selects by head tree.
func ByTree(id string) Lookup { return Lookup{"tree", strings.ToLower(id)} }

// ByPR selects by pull request URL, case and a trailing slash aside.
func ByPR(url string) Lookup { return Lookup{"pr", strings.ToLower(strings.TrimRight(url, "/"))} }

// ByHost selects by daemon id.
func ByHost(daemonID string) Lookup { return Lookup{"host", daemonID} }

func mergesOf(jobID string) Lookup { return Lookup{"merges", jobID} }

// known drops the lookups of facts that were not given, so those match nothing.
func known(lookups ...Lookup) []Lookup {
	kept := lookups[:0]
	for _, l := range lookups {
		if record.Known(l.value).IsKnown() {
			kept = append(kept, l)
		}
	}
	return kept
}
