package views

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// signedPerBlock is how many seqs a host's item gathers before they move to an item of their own.
const signedPerBlock = 64

// A signedBlock is the seqs of some of a host's records in a row, and the number that it signed before them.
// A revocation may reach back to any seq, and one block says how many records lie on each side of that.
type signedBlock struct {
	Before int64   `json:"before,omitzero"`
	Seqs   []int64 `json:"seqs,omitempty"`
}

func signedKey(host string, last int64) key { return key{"signed#" + host, fmt.Sprintf("%019d", last)} }

// A spell is the part of the chain in which a host was under one invite. It lasts until the next one's From.
type spell struct {
	From   int64  `json:"from,omitzero"`
	Invite string `json:"invite,omitzero"`
}

func (h *hostItem) addSpell(seq int64, invite string) {
	switch {
	case len(h.Spells) == 0: // the first enrolment also answers for the records from before the org's migration
		h.Spells = []spell{{0, invite}}
	case h.Spells[len(h.Spells)-1].Invite != invite:
		h.Spells = append(h.Spells, spell{seq, invite})
	}
}

// shelve moves the host's newest seqs to an item of their own, if they fill one.
func (h *hostItem) shelve(ctx context.Context, s *state, id string) error {
	if len(h.Signed.Seqs) < signedPerBlock {
		return nil
	}
	block, err := edit[signedBlock](ctx, s, signedKey(id, h.LastSeen.Seq))
	if err == nil {
		*block, h.Signed = h.Signed, signedBlock{Before: h.Signed.Before + signedPerBlock}
	}
	return err
}

// signedBefore counts the host's records below a seq, in at most one call to the table.
func (h *hostItem) signedBefore(ctx context.Context, s *state, id string, seq int64) (int64, error) {
	if seq <= 1 {
		return 0, nil
	}
	block := &h.Signed
	if block.Before > 0 && seq <= h.LastSeen.Seq {
		from := signedKey(id, seq-1)
		keys, err := s.keys(ctx, from.part, table.Query{After: from.sk, Limit: 1})
		if len(keys) > 0 {
			block, err = get[signedBlock](ctx, s, keys[0])
		}
		if err != nil {
			return 0, err
		}
	}
	below, _ := slices.BinarySearch(block.Seqs, seq)
	return block.Before + int64(below), nil
}

// addDoubts counts the records of one spell, which ends before a seq, under the revocations that put them in doubt.
func (h *hostItem) addDoubts(ctx context.Context, s *state, id string, in spell, end int64, invite *wire.HostLink) error {
	ofHost, ofInvite := asRevocation(h.Revoked), asRevocation(invite)
	// Between two cuts, all records stand alike.
	cuts := []int64{in.From, end}
	for _, link := range []*record.Admin{ofHost, ofInvite} {
		if link != nil {
			cuts = append(cuts, link.Seq+1, link.Revocation.Or(record.Revocation{}).FromSeq.Or(1))
		}
	}
	slices.Sort(cuts)
	cuts = slices.DeleteFunc(slices.Compact(cuts), func(seq int64) bool { return seq < in.From || seq > end })
	for i, from := range cuts[:len(cuts)-1] {
		link := record.Doubting(from, ofHost, ofInvite)
		if link == nil {
			continue
		}
		skipped, err := h.signedBefore(ctx, s, id, from)
		if err != nil {
			return err
		}
		through, err := h.signedBefore(ctx, s, id, cuts[i+1])
		if err != nil {
			return err
		}
		doubt := wire.HostDoubt{Seq: link.Seq, Records: through - skipped}
		if link == ofInvite {
			doubt.InviteID = in.Invite
		}
		if at := slices.IndexFunc(h.Doubts, func(d wire.HostDoubt) bool { return d.Seq == link.Seq }); at >= 0 {
			h.Doubts[at].Records += doubt.Records
		} else if doubt.Records > 0 {
			h.Doubts = append(h.Doubts, doubt)
		}
	}
	return nil
}

// applyRevocations sets InviteRevoked and Doubts, on a reader's copy of the item.
func (h *hostItem) applyRevocations(ctx context.Context, s *state, id string) (err error) {
	spells := h.Spells
	if len(spells) == 0 {
		spells = []spell{{}}
	}
	for i, in := range spells {
		end := int64(math.MaxInt64)
		if i+1 < len(spells) {
			end = spells[i+1].From
		}
		h.InviteRevoked = nil
		if in.Invite != "" {
			h.InviteRevoked, err = get[wire.HostLink](ctx, s, inviteItemKey(in.Invite))
		}
		if err == nil {
			err = h.addDoubts(ctx, s, id, in, end, h.InviteRevoked)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// asRevocation returns as much of a link as [record.Doubting] reads.
func asRevocation(link *wire.HostLink) *record.Admin {
	if link == nil {
		return nil
	}
	admin := &record.Admin{Revocation: link.Revocation}
	admin.Seq = link.Seq
	return admin
}
