package verify

import (
	"cmp"
	"slices"

	"github.com/countersign/countersign/shared/record"
)

// A standing is what a bundle's admin links say of its job's host.
type standing struct {
	enrolment, ofHost, ofInvite *record.Admin
	invite                      record.Text
	keys                        []string
}

// readStanding refuses a link that has nothing to do with the job's host.
func readStanding(job checked, links []checked) (s standing, failure *Failure) {
	var invites []record.Text
	for _, link := range links {
		host, ok := link.linkedHost()
		if !ok || host.DaemonID != job.signer.id {
			continue
		}
		s.invite, s.keys, invites = cmp.Or(s.invite, host.InviteID), append(s.keys, keysOf(host)...), append(invites, host.InviteID)
		switch {
		case link.is(record.HostRevoked):
			s.ofHost = link.admin
		case link.is(record.HostEnrolled) && link.seq < job.seq:
			s.enrolment, s.invite = link.admin, host.InviteID
		case link.is(record.HostEnrolled):
			s.enrolment = cmp.Or(s.enrolment, link.admin)
		}
	}
	for _, link := range links {
		host, ofAHost := link.linkedHost()
		invite := record.Known(link.admin.Invite.Or(record.Invite{}).ID)
		ours := ofAHost && host.DaemonID == job.signer.id || link.is(record.InviteRevoked) && slices.Contains(invites, invite)
		if !ours && !link.is(record.KeyRotated) {
			return s, link.fail(RuleBundle, "it is not about this job's host, its invite or the signing key: it was put here from elsewhere")
		}
		if id, ok := link.revokedInvite(); ok && record.Is(s.invite, id) {
			s.ofInvite = link.admin
		}
	}
	return s, nil
}

// outside returns why the job is not enrolled, or "".
func (s standing) outside(job checked) string {
	host, _ := s.enrolment.Host.Get()
	switch {
	case s.enrolment.Seq > job.seq && !s.enrolment.Migrated.Or(false):
		return noEnrolment
	case !slices.Contains(s.keys, job.signer.key):
		return otherKey
	case s.enrolment.Seq < job.seq:
		return job.outside(host.Terms)
	case job.signer.fleet != host.FleetID || job.signer.mode != host.Mode:
		return otherFleet
	}
	return ""
}

// judgeHost applies a bundle's admin links to its job, whose record is r.
func (c *chain) judgeHost(job *Job, r checked, links []checked) *Failure {
	s, failure := readStanding(r, links)
	if failure != nil {
		return failure
	}
	v := &c.verdict
	v.Hosts, v.NotEnrolled = 1, 1
	job.Enrolment, job.Doubt = s.enrolment, record.Doubting(r.seq, s.ofHost, s.ofInvite)
	for _, link := range []*record.Admin{s.ofHost, s.ofInvite} {
		if link != nil {
			job.Revocations = append(job.Revocations, *link)
		}
	}
	if job.Doubt != nil {
		doubt := newDoubt(r.signer.id, job.Doubt)
		if job.Doubt == s.ofInvite {
			doubt.Subject = s.invite.String()
		}
		doubt.add(r.seq)
		v.InDoubt, v.Doubts = 1, []*Doubt{doubt}
		if !c.options.AllowDoubt {
			return r.fail(RuleRevoked, "it is in doubt: %v. The record is as it was sealed, but somebody else may have held its host's key; "+
				"run the job or its tests again on a host that is trusted", doubt)
		}
	}
	if s.enrolment == nil {
		return nil
	}
	if why := s.outside(r); why != "" {
		return r.fail(RuleNotEnrolled, "it is not an enrolled host's by this bundle's links: %s. "+
			"A link was taken out of the bundle, or the control plane sealed what it should have refused", why)
	}
	var listed admissions
	listed.add(s.enrolment)
	v.Enrolled, v.NotEnrolled, v.Admissions = 1, 0, listed.rows
	return nil
}
