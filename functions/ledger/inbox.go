package ledger

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/functions/internal/tasks"
	"github.com/countersign/countersign/functions/internal/turns"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/canon"
)

// orphanAge is when a pointer with no claim stops being a commit seen halfway.
const orphanAge = time.Minute

// point returns the write that puts a draft in the inbox.
func point(org string, t ticket) table.Write {
	return put(inboxKey(org, t), "", nil, table.Condition{})
}

// oldest returns an org's first pointers in the inbox.
func (l *Ledger) oldest(ctx context.Context, org string, limit int) ([]table.Item, error) {
	shards := make([][]table.Item, inboxShards)
	group, ctx := tasks.WithContext(ctx)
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

// nextBatch returns the head and the oldest drafts that fit the room. On the
// way it clears pointers that lead to no sound draft, and says whether it did.
func (l *Ledger) nextBatch(ctx context.Context, org string, limit int, room room) (h head, drafts []draft, cleared bool, err error) {
	pointers, err := l.oldest(ctx, org, limit)
	if err != nil || len(pointers) == 0 {
		return head{}, nil, false, err
	}
	tickets, keys := make([]ticket, len(pointers)), []table.Key{headKey(org), claimKey(org, MigrationBeginID)}
	for i, pointer := range pointers {
		tickets[i] = parseTicket(strings.TrimPrefix(pointer.SK, org+"#"))
		keys = append(keys, claimKey(org, tickets[i].ID))
	}
	items, err := l.table.Get(ctx, keys...)
	if err != nil {
		return head{}, nil, false, err
	}
	h, err = headOf(org, items)
	if err != nil {
		return head{}, nil, false, err
	}

	for i, pointer := range pointers {
		id := tickets[i].ID
		item := items[claimKey(org, id)]
		d, fault := openDraft(org, id, item)
		if fault != nil || item.Tag != pending || inboxKey(org, d.claim.Ticket) != pointer.Key {
			gone, err := l.clear(ctx, org, h, pointer.Key, tickets[i], item)
			if err != nil {
				return head{}, nil, false, err
			}
			cleared = cleared || gone
		} else if room.take(3, d.doc.Size()) {
			drafts = append(drafts, d)
		} else {
			break
		}
	}
	drafts, mended, err := l.inOrder(ctx, org, beginFirst(org, drafts, items))
	return h, drafts, cleared || mended, err
}

// clear removes a pointer that can't be followed. Unless its draft was sealed, that gets a
// right pointer or an alarm. Each commit tests the claim again, since its read may have seen half of another.
func (l *Ledger) clear(ctx context.Context, org string, h head, pointer table.Key, t ticket, item table.Item) (gone bool, err error) {
	key := claimKey(org, t.ID)
	d, fault := openDraft(org, t.ID, item)
	asRead := check(key, table.Unchanged(item))
	aside := put(key, setAside, item.Data[:min(len(item.Data), table.MaxItemSize-2*table.MaxKeySize)], table.Unchanged(item))
	switch {
	case !idInKey.MatchString(t.ID):
		return turns.DropStray(ctx, l.table, l.log, pointer), nil
	case item.PK == "" && t.age() < orphanAge:
		return false, nil
	case item.PK == "":
		err = l.alarm(ctx, org, t.ID, errors.New("its draft is missing from the table"), remove(pointer), asRead)
	case !knownState(item.Tag):
		// No condition can test such a claim, but it can't have been sealed while the head stood still.
		aside.If = table.Condition{}
		err = l.alarm(ctx, org, t.ID, errors.New("its claim is damaged"), remove(pointer), aside, check(headKey(org), h.unmoved()))
	case item.Tag == sealed && fault != nil: // sealing takes the draft out of its claim
		err = table.CommitWhenFree(ctx, l.table, remove(pointer), asRead)
	case item.Tag == pending && fault == nil:
		err = table.CommitWhenFree(ctx, l.table, remove(pointer), point(org, d.claim.Ticket), asRead)
	default:
		err = l.alarm(ctx, org, t.ID, cmp.Or(fault, errors.New("its claim is in the wrong state")), remove(pointer), aside)
	}
	return true, err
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
