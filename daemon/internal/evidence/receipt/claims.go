package receipt

import (
	"cmp"
	"strings"
	"time"

	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// clockSkew is how far a host's clock may be from the control plane's before its times are called impossible.
const clockSkew = 5 * time.Minute

// claims sets what a host says of who asked, and when, beside what the control plane sealed.
type claims struct {
	record *record.Record
	// enrolment is nil if none was seen.
	enrolment *record.Admin
}

func (c claims) host() record.Enrolment {
	if c.enrolment == nil {
		return record.Enrolment{}
	}
	return c.enrolment.Host.Or(record.Enrolment{})
}

// owner falls back on the enrolment, since a host may leave it out of its records.
func (c claims) owner() record.Text { return cmp.Or(c.record.Execution.Owner, c.host().Owner) }

func (c claims) byOwner() bool {
	by, known := c.record.Intent.SubmittedBy.Get()
	return known && record.SameName(by, c.owner().Or(""))
}

// submitter says what stands behind the submitter's name, as words to follow it.
func (c claims) submitter() string {
	by, known := c.record.Intent.SubmittedBy.Get()
	actor, inCI := c.host().Workflow.Or(record.Workflow{}).Actor.Get()
	switch {
	case !known:
		return ""
	case c.byOwner():
		return " (the host's owner)"
	case inCI && record.SameName(by, wire.LoginPrefix+strings.TrimPrefix(actor, wire.LoginPrefix)):
		return " (the CI job's actor)"
	}
	return " (a CLAIM, which nothing checked)"
}

// self marks an approver who had a hand in the job, in words to follow their name.
func (c claims) self(approver record.Text) string {
	for _, who := range []record.Text{c.record.Intent.SubmittedBy, c.owner()} {
		if who.IsKnown() && record.SameName(approver.Or(""), wire.LoginPrefix+strings.TrimPrefix(who.String(), wire.LoginPrefix)) {
			return " (SELF: the job's submitter or its host's owner)"
		}
	}
	return ""
}

// impossibleTimes words each time of the record that can't be true.
func (c claims) impossibleTimes() (list []string) {
	r := c.record
	sealed, isSealed := timeOf(record.Known(r.SealedAt))
	var enrolled time.Time
	// A host may enrol again, and a link that came after the record says nothing of when it first did.
	if e := c.enrolment; e != nil && (e.Seq < r.Seq || e.Migrated.Or(false)) {
		enrolled, _ = timeOf(e.At)
	}
	for _, event := range []struct {
		what string
		at   record.Text
	}{{"the job was submitted", r.Intent.SubmittedAt}, {"the pull request was opened", r.Delivery.OpenedAt}} {
		claim := "the host CLAIMS that " + event.what + " at " + short(event.at.String())
		switch at, known := timeOf(event.at); {
		case !known:
		case !enrolled.IsZero() && at.Before(enrolled.Add(-clockSkew)):
			list = append(list, claim+", which is before it was enrolled")
		case isSealed && at.After(sealed.Add(clockSkew)):
			list = append(list, claim+", which is after the record was sealed")
		}
	}
	return list
}

func timeOf(fact record.Text) (at time.Time, known bool) {
	at, err := time.Parse(time.RFC3339, fact.Or(""))
	return at, err == nil
}

func (s *Summary) people(c claims) {
	s.add("Submitted", after("by ", c.record.Intent.SubmittedBy)+c.submitter())
	if !c.byOwner() {
		s.add("Host owner", after("", c.owner()))
	}
}
