// Package receipt writes a job's record for a person to read. It says what was
// observed and by whom, and claims nothing that the record doesn't.
package receipt

import (
	"fmt"
	"strings"

	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/shared/proof"
	"github.com/countersign/countersign/shared/record"
)

// A Receipt is a record whose signatures the caller has checked.
type Receipt struct {
	Record record.Record
	Hash   string
	// Keys says where the keys that it was checked with came from.
	Keys string
	// HostPinned is set when the daemon's key was checked against the user's own list.
	HostPinned bool
	// Checkpoint, unless nil, is one under which the record and its merges were proved to be in the chain.
	Checkpoint *proof.Checkpoint
	// History is nil when nobody looked for merges.
	History *History
	// Enrolment is the link that let its host in, or nil if none was seen. Revocations are the newest of that host and of its invite.
	Enrolment   *record.Admin
	Revocations []record.Admin
	// Doubt is the revocation that puts the record in doubt, or nil.
	Doubt *record.Admin
}

// KeysPinned is the [Receipt.Keys] of keys that this host pinned.
const KeysPinned = "pinned by this host"

// String returns the short receipt, safe for a terminal: the job's verdict, its summary, and then what was checked of its record.
func (rc Receipt) String() string {
	var p page
	s := rc.Summary()
	p.doubt(rc)
	p.head(s, rc.Record.RecordSignature == nil)
	p.rows(s.Rows)
	p.proof(rc)
	p.trust(rc)
	if rc.Record.RecordSignature != nil {
		host := "only the control plane vouches for the host's key"
		if rc.HostPinned {
			host = "the host's key is pinned by --hosts"
		}
		p.row("Keys", "%s; %s", rc.Keys, host)
	}
	return p.text()
}

// Summary returns what the short receipt says of the job.
func (rc Receipt) Summary() Summary {
	if rc.History == nil {
		return Summarise(rc.Record, nil, rc.Enrolment)
	}
	return Summarise(rc.Record, rc.History.Merges, rc.Enrolment)
}

// Title names the job in a list.
func (rc Receipt) Title() string { return Title(rc.Record) }

// Unsealed returns the short receipt of a job whose record the control plane has not handed back.
func Unsealed(r record.Record) string {
	var p page
	s := Summarise(r, nil, nil)
	p.head(s, false)
	p.rows(s.Rows)
	return p.text()
}

func (p *page) head(s Summary, unsigned bool) {
	verdict := string(s.Verdict)
	if unsigned {
		verdict += " (UNSIGNED)"
	}
	p.line("%s: %s", verdict, s.Findings[0])
	for _, finding := range s.Findings[1:] {
		p.line("%s", finding)
	}
}

// proof is the one place that says "Verified". It is about signatures, so it never heads a receipt.
func (p *page) proof(rc Receipt) {
	r := rc.Record
	switch {
	case r.RecordSignature == nil:
		p.line("UNSIGNED record of job %s in org %s: the control plane did not sign it, so nothing shows that it is genuine.", r.JobID, r.OrgID)
	case rc.Checkpoint == nil:
		p.line("Verified record of job %s in org %s: its signatures hold; its place in the chain is not checked here, "+
			"nor whether its host is revoked.", r.JobID, r.OrgID)
	case rc.Doubt != nil:
		p.line("NOT verified: the record of job %s in org %s is in the chain at seq %d, and is in doubt.", r.JobID, r.OrgID, r.Seq)
	default:
		p.line("Verified record of job %s in org %s: its signatures hold, and it is in the chain at seq %d.", r.JobID, r.OrgID, r.Seq)
	}
}

// A page takes text only through line, which escapes it.
type page struct{ strings.Builder }

func (p *page) line(format string, args ...any) {
	p.WriteString(escape.Line(fmt.Sprintf(format, args...)) + "\n")
}

func (p *page) row(label, format string, args ...any) {
	p.line("  %-12s %s", label, fmt.Sprintf(format, args...))
}

func (p *page) rows(rows []Row) {
	for _, row := range rows {
		p.row(row.Label, "%s", row.Text)
	}
}

func (p *page) text() string { return strings.TrimSuffix(p.String(), "\n") }
