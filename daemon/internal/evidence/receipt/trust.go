package receipt

import (
	"fmt"

	"github.com/countersign/countersign/shared/record"
)

// Revoked says who revoked a host or its invite, when, and what that puts in doubt.
func Revoked(link *record.Admin) string {
	what := "its host"
	if invite, ok := link.Invite.Get(); ok {
		what = "invite " + invite.ID + ", which let its host in,"
	} else if host, ok := link.Host.Get(); ok {
		what = "its host " + host.DaemonID
	}
	if record.Is(link.Migrated, true) && record.Is(link.Revocation.Or(record.Revocation{}).Retired, true) {
		return what + " was revoked before the chain held revocations, which counts as retired"
	}
	extent, doubted := link.Revocation.Or(record.Revocation{}), "with all the host's records in doubt"
	if extent.Retired.Or(false) {
		doubted = "as retired, with none of the host's earlier records in doubt"
	} else if from, ok := extent.FromSeq.Get(); ok {
		doubted = fmt.Sprintf("with the host's records from seq %d in doubt", from)
	}
	return fmt.Sprintf("%s was revoked by %s at %s (seq %d), %s", what, Actor(link.By), link.At, link.Seq, doubted)
}

// Enrolled says how a host got in, and who let it.
func Enrolled(link *record.Admin) string {
	host := link.Host.Or(record.Enrolment{})
	if job, ok := host.Workflow.Get(); ok {
		return fmt.Sprintf("by the CI identity of workflow %s, on %s of %s, started by %s, under trust rule %s",
			job.WorkflowRef, job.Ref, job.Repo, job.Actor, job.TrustID)
	}
	how := "with a single-use invite"
	if record.Is(host.Reusable, true) {
		how = "with a reusable invite"
	}
	if record.Is(link.Migrated, true) {
		return "before the chain held enrolments, and entered by the migration"
	}
	how += after(" ", host.InviteID)
	if record.Is(host.OlderInvite, true) {
		return how + " from before the migration"
	}
	if maker, ok := host.InvitedBy.Get(); ok {
		how += " made by " + Actor(maker)
	}
	return how
}

// Actor names whoever did what an admin link records.
func Actor(by record.Actor) string {
	if by.Kind == record.ByOperator || by.Kind == record.ByMigration {
		return "the " + by.Kind
	}
	who := by.Kind + after(" ", by.ID)
	if name := by.Name.Or(""); name != "" {
		who += fmt.Sprintf(" (%q)", short(name))
	}
	return who
}

// doubt comes before all else, since whoever had the host's key may have written the rest.
func (p *page) doubt(rc Receipt) {
	if rc.Doubt != nil {
		p.line("IN DOUBT: %s.", Revoked(rc.Doubt))
		p.line("This record is no evidence of what follows, which is only what it claims.")
	}
}

func (p *page) trust(rc Receipt) {
	if rc.Enrolment != nil {
		p.row("Enrolled", "%s", Enrolled(rc.Enrolment))
	} else if rc.Checkpoint != nil {
		p.row("Enrolled", "not shown: its bundle has no enrolment of its host")
	}
	for i := range rc.Revocations {
		if rc.Doubt == nil && rc.Revocations[i].Revocation.IsKnown() {
			p.row("Revoked", "this record stands, though %s", Revoked(&rc.Revocations[i]))
		}
	}
}
