package ledger

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/canon"
)

// orphanAge is when a pointer with no claim stops being a commit seen halfway.
const orphanAge = time.Minute

// oldest returns an org's first pointers in the inbox.
func (l *Ledger) oldest(ctx context.Context, org string, limit int) ([]table.Item, error) {
	shards := make([][]table.Item, inboxShards)
	group, ctx := errgroup.WithContext(ctx)
	for i := range shards {
		group.Go(func() (err error) {
			shards[i], err = l.table.Range(ctx, table.Query{PK: inboxPK(i), Prefix: org + "#", Limit: limit})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	pointers := slices.Concat(shards...)
	slices.SortFunc(pointers, func(a, b table.Item) int { return strings.Compare(a.SK, b.SK) })
	return pointers[:min(len(pointers), limit)], nil
}

// nextBatch returns the head and the oldest drafts that fit one commit. On the
// way it clears pointers that lead to no sound draft, and says whether it did.
func (l *Ledger) nextBatch(ctx context.Context, org string, limit int) (h head, drafts []draft, cleared bool, err error) {
	pointers, err := l.oldest(ctx, org, limit)
	if err != nil || len(pointers) == 0 {
		return head{}, nil, false, err
	}
	tickets, keys := make([]ticket, len(pointers)), []table.Key{headKey(org)}
	for i, pointer := range pointers {
		tickets[i] = parseTicket(strings.TrimPrefix(pointer.SK, org+"#"))
		keys = append(keys, claimKey(org, tickets[i].ID))
	}
	items, err := l.table.Get(ctx, keys...)
	if err != nil {
		return head{}, nil, false, err
	}
	if h, err = headOf(org, items); err != nil {
		return head{}, nil, false, err
	}

	room := newRoom()
	for i, pointer := range pointers {
		key := claimKey(org, tickets[i].ID)
		item, found := items[key]
		d, fault := openDraft(org, tickets[i].ID, item)
		// The claim is checked again in the commit, since this read may have seen half of one.
		drop := []table.Write{remove(pointer.Key), check(key, unchanged(item))}
		switch {
		case !found && tickets[i].age() < orphanAge:
			continue
		case !found:
			err = l.alarm(ctx, org, tickets[i].ID, errors.New("its draft is missing from the table"), drop)
		case item.Tag != pending, fault == nil && inboxKey(org, d.claim.Ticket) != pointer.Key:
			err = table.CommitWhenFree(ctx, l.table, drop...)
		case fault != nil:
			drop[1] = put(key, setAside, item.Data, unchanged(item))
			err = l.alarm(ctx, org, tickets[i].ID, fault, drop)
		case room.take(3, d.doc.Size()):
			drafts = append(drafts, d)
			continue
		default:
			return h, drafts, cleared, nil
		}
		if err != nil {
			return head{}, nil, false, err
		}
		cleared = true
	}
	return h, drafts, cleared, nil
}

func openDraft(org, id string, item table.Item) (draft, error) {
	c, body, err := decode[claim](item)
	if err != nil {
		return draft{}, err
	}
	if c.Ticket.ID != id || canon.Digest(body) != c.Digest {
		return draft{}, errors.New("its draft changed in the table")
	}
	doc, err := canon.Parse(body)
	if err != nil {
		return draft{}, err
	}
	return draft{c, doc, table.Condition{Tag: pending}}, checkDraft(org, id, doc)
}
