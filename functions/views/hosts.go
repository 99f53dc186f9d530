package views

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// The hosts view's items:
//
//	part       sk             value
//	host       its id         a hostItem
//	signed#id  its last seq   a signedBlock
//	invite     its id         the newest revocation of it that ended its hosts
//	failing    expiry-host    the id of a host on which a failure stands, and that nobody has revoked by name
var hostsView = &view{name: "hosts.2", fold: foldHosts}

const (
	failingPart = "failing"
	// maxFailures bounds a host's item, since a host names its own repositories.
	maxFailures = 32
	// neverExpires is after any runner's expiry, in Unix seconds.
	neverExpires = 99_999_999_999
)

type hostItem struct {
	wire.HostHistory
	Name      string    `json:"name,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	Spells    []spell   `json:"spells,omitempty"`
	// Signed holds the seqs of its newest records.
	Signed signedBlock `json:"signed,omitzero"`
}

func hostItemKey(id string) key   { return key{"host", id} }
func inviteItemKey(id string) key { return key{"invite", id} }

// expiryPrefix makes failing hosts sort by expiry, so that one range skips all the runners that are gone.
func expiryPrefix(unix int64) string { return fmt.Sprintf("%011d-", unix) }

// failingKey returns the host's entry among the failing, or the zero key if it should have none.
func (h *hostItem) failingKey(id string) key {
	switch {
	case !h.Failing() || h.Revoked != nil:
		return key{}
	case h.ExpiresAt.IsZero():
		return key{failingPart, expiryPrefix(neverExpires) + id}
	}
	return key{failingPart, expiryPrefix(h.ExpiresAt.Unix()) + id}
}

// concernedHost returns the id of the host that signed a record or that it is about, or "".
func concernedHost(r Record) string {
	switch {
	case r.Job != nil:
		return r.Job.Execution.DaemonID.Or("")
	case r.Anchor != nil:
		return r.Anchor.Execution.DaemonID.Or("")
	case r.Verdict != nil:
		return r.Verdict.Execution.DaemonID.Or("")
	case r.Admin != nil:
		return r.Admin.Host.Or(record.Enrolment{}).DaemonID
	}
	return ""
}

func foldHosts(ctx context.Context, s *state, records []Record) error {
	var keys []key
	for _, r := range records {
		if id := concernedHost(r); id != "" {
			keys = append(keys, hostItemKey(id))
		}
	}
	if err := s.load(ctx, keys...); err != nil {
		return err
	}
	for _, r := range records {
		var err error
		if id := concernedHost(r); id != "" {
			err = foldHost(ctx, s, id, r)
		} else if r.Admin != nil {
			err = foldInvite(ctx, s, r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func foldInvite(ctx context.Context, s *state, r Record) error {
	invite, ok := r.Admin.Invite.Get()
	if !ok || !r.Admin.Revocation.IsKnown() {
		return nil
	}
	link, err := edit[wire.HostLink](ctx, s, inviteItemKey(invite.ID))
	if err == nil {
		*link = *hostLink(r)
	}
	return err
}

func foldHost(ctx context.Context, s *state, id string, r Record) error {
	host, err := edit[hostItem](ctx, s, hostItemKey(id))
	if err != nil {
		return err
	}
	was := host.failingKey(id)
	host.add(r)
	if err := host.shelve(ctx, s, id); err != nil {
		return err
	}
	now := host.failingKey(id)
	if was != now && was != (key{}) {
		s.remove(was)
	}
	if was == now || now == (key{}) {
		return nil
	}
	entry, err := edit[string](ctx, s, now)
	if err == nil {
		*entry = id
	}
	return err
}

func hostLink(r Record) *wire.HostLink {
	return &wire.HostLink{Seq: r.Seq, By: r.Admin.By, Migrated: r.Admin.Migrated.Or(false), Revocation: r.Admin.Revocation}
}

func (h *hostItem) add(r Record) {
	if r.Admin != nil {
		h.addLink(r)
		return
	}
	signed := wire.HostRecord{Seq: r.Seq, SealedAt: r.SealedAt}
	h.LastSeen, h.Signed.Seqs = &signed, append(h.Signed.Seqs, r.Seq)
	switch {
	case r.Job != nil:
		signed.JobID = r.Job.JobID
		signed.Repo = r.Job.Subject.Repo.Or("")
		signed.ObservedBy = r.Job.Execution.ObservedBy.Or("")
		h.Jobs++
		h.LastJob = &signed
		h.addCheck(&signed, r.Job.Execution.Host)
	case r.Anchor != nil:
		h.addCheck(&signed, r.Anchor.Execution.Host)
	}
}

func (h *hostItem) addLink(r Record) {
	switch r.Admin.Action {
	case record.HostRevoked:
		h.Revoked = hostLink(r)
	case record.HostEnrolled:
		e, link := r.Admin.Host.Or(record.Enrolment{}), hostLink(r)
		link.InviteID, link.InvitedBy, link.Workflow = e.InviteID.Or(""), e.InvitedBy, e.Workflow
		link.Reusable, link.OlderInvite = e.Reusable.Or(false), e.OlderInvite.Or(false)
		h.Enrolled, h.Name = link, e.Name.Or("")
		h.addSpell(r.Seq, link.InviteID)
		h.ExpiresAt, _ = time.Parse(time.RFC3339, e.ExpiresAt.Or("")) // a lasting host has none
	}
}

func (h *hostItem) addCheck(check *wire.HostRecord, state record.Host) {
	check.Integrity, check.AuditSeq = state.Integrity.Or(""), state.AuditSeq.Or(0)
	h.LastCheck = check
	switch check.Integrity {
	case record.IntegrityOK, record.IntegrityUnconfigured:
		h.Failures = slices.DeleteFunc(h.Failures, func(failure wire.HostRecord) bool {
			cleared := repeats(*check, failure)
			if cleared && failure.JobID != "" {
				h.Cleared = &wire.ClearedFailure{Failure: failure, By: *check}
			}
			return cleared
		})
	case record.IntegrityFailed, record.IntegrityWarn: // "warn" is a failure on a host that was set to go on
		h.addFailure(*check)
	}
}

// addFailure keeps one failure for each set of files: the one that the host found last.
func (h *hostItem) addFailure(found wire.HostRecord) {
	at := slices.IndexFunc(h.Failures, func(f wire.HostRecord) bool { return checksAllOf(f, found) && checksAllOf(found, f) })
	switch {
	case at < 0 && len(h.Failures) == maxFailures:
		h.MoreFailures = true
	case at < 0:
		h.Failures = append(h.Failures, found)
	case repeats(found, h.Failures[at]):
		h.Failures[at] = found
	}
}

// repeats reports whether a check looked at the files of an earlier one again. A record can wait in the
// spool, so the order is that of the host's audit log, where both give their place in it.
func repeats(check, earlier wire.HostRecord) bool {
	return checksAllOf(check, earlier) && (check.AuditSeq == 0 || check.AuditSeq >= earlier.AuditSeq)
}

// checksAllOf reports whether a check looks at all the files that another does. An anchor looks at the host's own, as every job does.
// A job adds its repository's registered files. Only `run` holds the others to their review: a plain session just notes their edits.
func checksAllOf(check, other wire.HostRecord) bool {
	if other.JobID == "" {
		return true
	}
	asStrict := check.ObservedBy == record.ObservedByRun || other.ObservedBy != record.ObservedByRun
	return check.JobID != "" && check.Repo == other.Repo && asStrict
}
