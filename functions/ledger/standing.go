package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/record"
)

// ErrRevoking means that a revocation which covers a job has taken effect and is not in the chain. Its message is fit for the caller.
var ErrRevoking = errors.New("a revocation that may cover this job is not sealed yet")

// bundledKeyChanges is the newest key change before a job and the one before that, whose key may have signed a
// record that was under way. Each names all the keys before it, so more would only make the bundle large.
const bundledKeyChanges = 2

// An adminLink is a sealed link and what it says. The zero one stands for none.
type adminLink struct {
	Sealed
	says *record.Admin
}

// A standing is the links that say whether a job's host could sign it.
type standing struct {
	host string
	// enrolment is the last before the job or, for a job from before the org's migration, the first.
	enrolment adminLink
	// next is the seq of the enrolment after that, or 0.
	next int64
	// ofHost and ofInvite are the newest revocations of the host, and of that enrolment's invite.
	ofHost, ofInvite adminLink
}

// standingOf reads only the links of one host and one invite, however many records and hosts the org has.
func (l *Ledger) standingOf(ctx context.Context, org string, job Sealed) (s standing, err error) {
	var signed struct {
		Execution struct {
			DaemonID string `json:"daemon_id"`
		} `json:"execution"`
	}
	if json.Unmarshal(job.Body, &signed) != nil {
		return s, unreadable(org, job.Seq)
	}
	s.host = signed.Execution.DaemonID
	s.ofHost, err = l.newestRevocation(ctx, org, linksOf(record.HostRevoked, s.host))
	if err != nil {
		return s, err
	}
	enrolments, missing, err := l.hastenedSeqs(ctx, org, linksOf(record.HostEnrolled, s.host))
	switch {
	case err != nil:
		return s, err
	case len(enrolments) == 0 && missing.Tag == setAside:
		return s, ErrNotEnrolled
	case len(enrolments) == 0 && missing.PK != "":
		return s, fmt.Errorf("%w: the migrated enrolment of the job's host is not sealed yet", ErrCannotSign)
	case len(enrolments) == 0:
		return s, l.noInviteInDoubt(ctx, org)
	}
	before, _ := slices.BinarySearch(enrolments, job.Seq)
	at := max(before-1, 0)
	s.enrolment, err = l.adminLink(ctx, org, enrolments[at])
	if err != nil {
		return s, err
	}
	if at+1 < len(enrolments) {
		s.next = enrolments[at+1]
	}
	if invite, ok := s.enrolment.says.Host.Or(record.Enrolment{}).InviteID.Get(); ok {
		s.ofInvite, err = l.newestRevocation(ctx, org, linksOf(record.InviteRevoked, invite))
	}
	return s, err
}

// ReposOf returns the repositories to which a host is limited, if any. All its enrolments name the same.
func (l *Ledger) ReposOf(ctx context.Context, org, host string) ([]string, error) {
	enrolments, _, err := l.seqsOf(ctx, org, linksOf(record.HostEnrolled, host))
	if err != nil || len(enrolments) == 0 {
		return nil, err
	}
	link, err := l.adminLink(ctx, org, enrolments[0])
	if err != nil {
		return nil, err
	}
	return link.says.Host.Or(record.Enrolment{}).Repos.Or(nil), nil
}

// noInviteInDoubt is for a host whose invite might be any, as when the commit of its migrated enrolment is seen halfway.
func (l *Ledger) noInviteInDoubt(ctx context.Context, org string) error {
	doubted, err := l.table.Range(ctx, table.Query{PK: lookupPK(org, doubtedInvites()), Limit: 1})
	if len(doubted) > 0 {
		return fmt.Errorf("%w: an invite is in doubt, and the chain doesn't yet say whether it let this host in; try again in a minute",
			ErrRevoking)
	}
	return err
}

// doubts returns the revocation that puts the record at seq in doubt, if any does, and what ties that to the host.
func (s standing) doubts(seq int64) []Sealed {
	switch record.Doubting(seq, s.ofHost.says, s.ofInvite.says) {
	case nil:
		return nil
	case s.ofHost.says:
		return []Sealed{s.ofHost.Sealed}
	}
	return []Sealed{s.enrolment.Sealed, s.ofInvite.Sealed}
}

// allOf returns a standing's links, and the key changes that lead from the enrolment to the record at seq.
func (l *Ledger) allOf(ctx context.Context, org string, s standing, seq int64) (all []Sealed, err error) {
	seqs, _, err := l.seqsOf(ctx, org, linksOf(record.HostRekeyed, s.host))
	if err != nil {
		return nil, err
	}
	seqs = slices.DeleteFunc(seqs, func(at int64) bool { return at < s.enrolment.Seq || at > seq })
	changes, err := l.records(ctx, org, seqs[max(len(seqs)-bundledKeyChanges, 0):]...)
	for _, change := range changes {
		all = append(all, change.Sealed)
	}
	for _, link := range []adminLink{s.enrolment, s.ofHost, s.ofInvite} {
		if link.says != nil {
			all = append(all, link.Sealed)
		}
	}
	if err != nil || s.next == 0 {
		return all, err
	}
	// A key that the last release gave a host during the migration is named only by the host's next migrated enrolment.
	next, err := l.adminLink(ctx, org, s.next)
	if err == nil && next.says.Migrated.Or(false) {
		all = append(all, next.Sealed)
	}
	return all, err
}

func (l *Ledger) newestRevocation(ctx context.Context, org string, by Lookup) (adminLink, error) {
	seqs, missing, err := l.hastenedSeqs(ctx, org, by)
	switch {
	case err != nil:
		return adminLink{}, err
	case missing.Tag == setAside:
		return adminLink{}, fmt.Errorf("%w; its link was set aside, so an admin must revoke it again", ErrRevoking)
	case missing.PK != "":
		return adminLink{}, fmt.Errorf("%w; try again in a minute, and if it lasts tell the control plane's operator", ErrRevoking)
	case len(seqs) == 0:
		return adminLink{}, nil
	}
	return l.adminLink(ctx, org, seqs[len(seqs)-1])
}

// hastenedSeqs is seqsOf, after a try at sealing a link that waits.
func (l *Ledger) hastenedSeqs(ctx context.Context, org string, by Lookup) (seqs []int64, missing table.Item, err error) {
	seqs, missing, err = l.seqsOf(ctx, org, by)
	if err != nil || missing.Tag != pending {
		return seqs, missing, err
	}
	c, _, _ := decode[claim](missing) // were it damaged, it would only stay missing
	l.hasten(ctx, org, c.Ticket.ID)
	return l.seqsOf(ctx, org, by)
}

// seqsOf returns, in order, the seqs of the sealed links that a lookup selects, and the claim of one that the chain
// lacks, if there is any. A link that was set aside is not lacking once one that was accepted later is sealed.
func (l *Ledger) seqsOf(ctx context.Context, org string, by Lookup) (seqs []int64, missing table.Item, err error) {
	for ids, err := range l.Accepted(ctx, org, by) {
		if err != nil {
			return nil, missing, err
		}
		keys := order{After: ids}.keys(org)
		items, err := l.table.Get(ctx, keys...)
		if err != nil {
			return nil, missing, err
		}
		for _, key := range keys {
			item := items[key]
			item.Key = key
			c, _, damaged := decode[claim](item)
			switch {
			case item.Tag == sealed && damaged != nil:
				return nil, missing, damaged
			case item.Tag == sealed:
				seqs = append(seqs, c.Seq)
			case missing.PK == "" && (item.Tag != setAside || len(seqs) == 0):
				missing = item
			}
		}
	}
	slices.Sort(seqs)
	return seqs, missing, nil
}

func (l *Ledger) adminLink(ctx context.Context, org string, seq int64) (adminLink, error) {
	records, err := l.records(ctx, org, seq)
	if err != nil {
		return adminLink{}, err
	}
	link := adminLink{records[0].Sealed, new(record.Admin)}
	if json.Unmarshal(link.Body, link.says) != nil || link.says.Seq != seq {
		return adminLink{}, unreadable(org, seq)
	}
	return link, nil
}
