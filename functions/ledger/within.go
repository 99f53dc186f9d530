package ledger

import (
	"context"
	"maps"
	"regexp"
	"slices"

	"github.com/countersign/countersign/functions/internal/tasks"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/record"
)

// InRepos returns those of the record ids whose records, sealed or not, are of one of the repositories.
func (l *Ledger) InRepos(ctx context.Context, org string, repos []string, recordIDs ...string) (map[string]bool, error) {
	if len(recordIDs) == 0 {
		return nil, nil
	}
	items, err := l.table.Get(ctx, claimKeys(org, recordIDs)...)
	if err != nil {
		return nil, err
	}
	var tickets []string
	for _, item := range items {
		c, _, err := decode[claim](item)
		if err != nil {
			return nil, err
		}
		tickets = append(tickets, c.Ticket.String())
	}
	held, err := l.heldBy(ctx, repoPKs(org, repos), tickets)
	within := map[string]bool{}
	for _, t := range held {
		within[parseTicket(t).ID] = true
	}
	return within, err
}

// mergeID matches a [record.MergeID], and captures the job's id.
var mergeID = regexp.MustCompile(`^mrg_(.+)_\d+_\d+$`)

// withoutStrayMerges drops the merges of jobs that are not of the repositories. A merge of
// a job that names none is listed under its pull request's, and would tell of that job.
func (l *Ledger) withoutStrayMerges(ctx context.Context, org string, repos, tickets []string) ([]string, error) {
	jobOf := map[string]string{}
	for _, t := range tickets {
		if m := mergeID.FindStringSubmatch(parseTicket(t).ID); m != nil {
			jobOf[t] = record.ExecutionID(m[1])
		}
	}
	within, err := l.InRepos(ctx, org, repos, slices.Collect(maps.Values(jobOf))...)
	return slices.DeleteFunc(tickets, func(t string) bool { return jobOf[t] != "" && !within[jobOf[t]] }), err
}

func repoPKs(org string, repos []string) []string {
	pks := make([]string, len(repos))
	for i, repo := range repos {
		pks[i] = lookupPK(org, ByRepo(repo))
	}
	return pks
}

// A walk reads the tickets that a query selects. A record has the same ticket in every lookup, so those of a
// filter within some repositories are the ones that both hold. The walk reads a stretch of each side in turn and
// asks the other for those tickets, so it ends with the shorter side, however long the other is.
type walk struct {
	*Ledger
	// from is the side to read next, and in the other, if there is one. Each is the union of its partitions.
	from, in   []string
	descending bool
	after      string
	ended      bool
}

func (l *Ledger) walk(org string, q Query) *walk {
	w := &walk{Ledger: l, from: repoPKs(org, q.Repos), descending: q.Descending}
	if q.Host != "" {
		w.from = []string{lookupPK(org, ByHost(q.Host))}
	}
	if q.By != (Lookup{}) {
		w.from, w.in = []string{lookupPK(org, q.By)}, w.from
	}
	return w
}

// next reads on by about n tickets, and returns those that are selected.
func (w *walk) next(ctx context.Context, n int) ([]string, error) {
	// Many repositories share the reads among them.
	n = max(n/max(len(w.from), len(w.in)), min(n, 16))
	tickets, err := w.stretch(ctx, n)
	if err != nil || len(w.in) == 0 {
		return tickets, err
	}
	w.from, w.in = w.in, w.from
	return w.heldBy(ctx, w.from, tickets)
}

// stretch reads n tickets of each partition, and returns in order those that no unread ticket can come before.
func (w *walk) stretch(ctx context.Context, n int) ([]string, error) {
	read := make([][]table.Item, len(w.from))
	group, ctx := tasks.WithContext(ctx)
	group.SetLimit(16)
	for i, pk := range w.from {
		group.Go(func() (err error) {
			read[i], err = w.table.Range(ctx, table.Query{PK: pk, After: w.after, Descending: w.descending, Limit: n})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var tickets []string
	goesOn := map[string]bool{}
	for _, entries := range read {
		for _, entry := range entries {
			tickets = append(tickets, entry.SK)
		}
		if len(entries) == n {
			goesOn[entries[n-1].SK] = true
		}
	}
	slices.Sort(tickets)
	tickets = slices.Compact(tickets)
	if w.descending {
		slices.Reverse(tickets)
	}
	last := slices.IndexFunc(tickets, func(t string) bool { return goesOn[t] })
	if last < 0 {
		w.ended = true
		return tickets, nil
	}
	w.after = tickets[last]
	return tickets[:last+1], nil
}

// heldBy returns those of the tickets that are in any of the partitions.
func (l *Ledger) heldBy(ctx context.Context, pks, tickets []string) ([]string, error) {
	if len(tickets) == 0 {
		return nil, nil
	}
	var keys []table.Key
	for _, pk := range pks {
		for _, t := range tickets {
			keys = append(keys, table.Key{PK: pk, SK: t})
		}
	}
	items, err := l.table.Get(ctx, keys...)
	held := map[string]bool{}
	for key := range items {
		held[key.SK] = true
	}
	return slices.DeleteFunc(tickets, func(t string) bool { return !held[t] }), err
}
