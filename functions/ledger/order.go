package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/countersign/countersign/functions/table"
)

// ErrNotEnrolled means that the link of a host's enrolment was set aside, so that nothing of that host can be sealed.
var ErrNotEnrolled = errors.New("this host's enrolment could not be put in the chain; " +
	"enrol it again with `countersign enroll INVITE`, and tell the control plane's operator")

// An order names the records that must be sealed before a draft. Tickets alone can't promise that:
// clocks differ, a lone writer passes the inbox by, and the inbox's shards are not read at one instant.
type order struct {
	After []string `json:"after,omitempty"`
	// Needs is the one of them without which it must never be sealed. Another that is set aside is not waited for.
	Needs string `json:"needs,omitzero"`
}

// After returns e, to be sealed after the record with that id. An empty id changes nothing.
func (e Entry) After(id string) Entry {
	if idInKey.MatchString(id) && !slices.Contains(e.order.After, id) {
		e.order.After = append(slices.Clip(e.order.After), id)
	}
	return e
}

// Needing is [Entry.After] for the link of a host's enrolment or key, without which e would make the chain fail.
func (e Entry) Needing(id string) Entry {
	e.order.Needs = id
	return e.After(id)
}

func (o order) keys(org string) (keys []table.Key) {
	for _, id := range o.After {
		keys = append(keys, claimKey(org, id))
	}
	return keys
}

// lacking says why a draft can't be accepted yet, given the items at its keys.
func (o order) lacking(org string, items map[table.Key]table.Item) error {
	switch state := items[claimKey(org, o.Needs)].Tag; {
	case o.Needs == "" || state == pending || state == sealed:
		return nil
	case state == setAside:
		return ErrNotEnrolled
	}
	// Most likely the enrolment's commit was seen halfway.
	return fmt.Errorf("%w: the link %s of the host's enrolment is not there", table.ErrBusy, o.Needs)
}

// unmet returns what is left to wait for, and the earliest time for a ticket that sorts behind all of it.
func (o order) unmet(org string, items map[table.Key]table.Item) (left order, earliest int64) {
	for _, id := range o.After {
		item := items[claimKey(org, id)]
		c, _, _ := decode[claim](item) // the sealer deals with one that is damaged
		earliest = max(earliest, c.Ticket.At+1)
		if item.Tag == sealed || item.Tag == setAside {
			continue
		}
		left.After = append(left.After, id)
		if id == o.Needs {
			left.Needs = id
		}
	}
	return left, earliest
}

func (d draft) mustWait() bool { return len(d.claim.Order.After) > 0 }

// inOrder returns those of a batch from the inbox whose turn has come. So that the others don't block
// the inbox, it mends what they wait for or sets them aside, and says whether it did.
func (l *Ledger) inOrder(ctx context.Context, org string, batch []draft) (ready []draft, mended bool, err error) {
	var keys []table.Key
	for _, d := range batch {
		keys = append(keys, d.claim.Order.keys(org)...)
	}
	if len(keys) == 0 {
		return batch, false, nil
	}
	items, err := l.table.Get(ctx, keys...)
	if err != nil {
		return nil, false, err
	}
	for _, d := range batch {
		i := slices.IndexFunc(d.claim.Order.After, func(id string) bool {
			state := items[claimKey(org, id)].Tag
			passed := state == sealed || state != pending && id != d.claim.Order.Needs
			return !passed && !holds(ready, id)
		})
		if i < 0 {
			ready = append(ready, d)
			continue
		}
		id := d.claim.Order.After[i]
		item := items[claimKey(org, id)]
		c, _, _ := decode[claim](item)
		switch {
		case holds(batch, id):
			continue
		case item.Tag != pending:
			err = l.putAside(ctx, org, d, ErrNotEnrolled)
		case c.Ticket.ID != id || c.Ticket.At >= d.claim.Ticket.At: // damaged: a pointer ahead of d gets that seen to
			err = table.CommitWhenFree(ctx, l.table, point(org, ticket{d.claim.Ticket.At - 1, id}), check(item.Key, table.Unchanged(item)))
		default:
			err = table.CommitWhenFree(ctx, l.table, point(org, c.Ticket), check(item.Key, table.Unchanged(item)))
		}
		if err != nil {
			return nil, false, err
		}
		mended = true
	}
	return ready, mended, nil
}

func holds(drafts []draft, id string) bool {
	return slices.ContainsFunc(drafts, func(d draft) bool { return d.claim.Ticket.ID == id })
}
