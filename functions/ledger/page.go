package ledger

import "context"

// pageBytes keeps a page inside Lambda's response limit, even with every byte escaped.
const pageBytes = 2500 << 10

// A Query selects a page of sealed records. The whole chain comes in order of
// seq; a lookup's records in the order they were accepted, which may differ
// within a burst.
type Query struct {
	// Cursor is the seq of the last record already seen, or 0.
	Cursor     int64
	Descending bool
	Limit      int
	By         Lookup
	// Repos, unless empty, keeps only those repositories' records. They come as a lookup's do.
	Repos []string
	// Host, unless "", keeps only that host's records among those of By.
	Host string
}

// A Page holds records and the Cursor that continues them, or 0 at the end.
type Page struct {
	Records []Sealed
	Next    int64
}

// Page reads one page, in time that doesn't grow with the chain.
func (l *Ledger) Page(ctx context.Context, org string, q Query) (Page, error) {
	q.Limit = max(q.Limit, 1)
	h, err := l.head(ctx, org)
	if err != nil {
		return Page{}, err
	}
	if q.Cursor > h.Seq {
		if !q.Descending {
			return Page{}, nil
		}
		q.Cursor = 0
	}
	seqs := chainSeqs(h.Seq, q)
	if q.By != (Lookup{}) || len(q.Repos) > 0 {
		seqs, err = l.lookupSeqs(ctx, org, q)
		if err != nil {
			return Page{}, err
		}
	}
	return l.fill(ctx, org, seqs, q.Limit)
}

// chainSeqs returns one seq more than the limit when the chain goes on.
func chainSeqs(size int64, q Query) (seqs []int64) {
	seq, step := q.Cursor, int64(1)
	if q.Descending {
		step = -1
		if seq == 0 {
			seq = size + 1
		}
	}
	for seq += step; seq >= 1 && seq <= size && len(seqs) <= q.Limit; seq += step {
		seqs = append(seqs, seq)
	}
	return seqs
}

// lookupSeqs is chainSeqs for a lookup.
func (l *Ledger) lookupSeqs(ctx context.Context, org string, q Query) (seqs []int64, err error) {
	w := l.walk(org, q)
	if q.Cursor > 0 {
		last, err := l.records(ctx, org, q.Cursor)
		if err != nil {
			return nil, err
		}
		w.after = last[0].link.Ticket.String()
	}
	// If one step isn't enough, some are pending or left out: skip them in larger steps.
	for step := q.Limit + 1; len(seqs) <= q.Limit && !w.ended; step = max(step, 100, min(2*step, 1000)) {
		tickets, err := w.next(ctx, step)
		if err == nil && len(q.Repos) > 0 {
			tickets, err = l.withoutStrayMerges(ctx, org, q.Repos, tickets)
		}
		if err != nil {
			return nil, err
		}
		seqOf, err := l.ticketSeqs(ctx, org, tickets)
		if err != nil {
			return nil, err
		}
		for _, t := range tickets {
			if seqOf[t] > 0 {
				seqs = append(seqs, seqOf[t])
			}
		}
	}
	return seqs, nil
}

// fill reads records until the limit or pageBytes. It guesses how many fit from
// those read so far, so that large records aren't read only to be dropped.
func (l *Ledger) fill(ctx context.Context, org string, seqs []int64, limit int) (Page, error) {
	var page Page
	size := 0
	for want, count := seqs[:min(len(seqs), limit)], 32; len(want) > 0 && size < pageBytes; {
		count = min(count, len(want))
		records, err := l.records(ctx, org, want[:count]...)
		if err != nil {
			return Page{}, err
		}
		for _, r := range records {
			size += len(r.Body)
			if size < pageBytes {
				page.Records = append(page.Records, r.Sealed)
			}
		}
		want, count = want[count:], min((pageBytes-size)*len(page.Records)/max(size, 1)+1, 200)
	}
	if n := len(page.Records); n > 0 && n < len(seqs) {
		page.Next = page.Records[n-1].Seq
	}
	return page, nil
}
