package mergegate

import (
	"context"
	"errors"
	"slices"

	"github.com/countersign/countersign/daemon/internal/evidence/receipt"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
)

// maxLabelled is how many of the records that stand against a commit are asked about, since each costs a request.
const maxLabelled = 10

// ErrUnpinnedKey says that a job is signed with a key that is not pinned, and that no pinned key has named.
var ErrUnpinnedKey = errors.New("its bundle is signed with a key that the gate has not pinned, so there is no verdict")

var unpinnedKey = Unmet{"proof", "its bundle is signed with a key that the gate has not pinned"}

// A Host is the one that signed a job, as the chain has it.
type Host struct {
	ID    string      `json:"daemon_id"`
	Fleet record.Text `json:"fleet_id"`
	Owner record.Text `json:"owner"`
	// Enrolled says how it got in, or is "" if the bundle doesn't. It may hold other people's text.
	Enrolled string `json:"enrolled,omitzero"`
}

// hostOf takes the owner from the enrolment alone, since only that shows that the control plane checked it.
func hostOf(proven *verify.Proven) *Host {
	run := proven.Record.Execution
	host := &Host{ID: run.DaemonID.String(), Fleet: run.FleetID}
	if link := proven.Enrolment; link != nil {
		host.Owner, host.Enrolled = link.Host.Or(record.Enrolment{}).Owner, receipt.Enrolled(link)
	}
	return host
}

// untrusted returns the conditions that a job fails by who signed it, whatever its record says.
func (t Terms) untrusted(proven *verify.Proven) (unmet []Unmet) {
	if proven.Doubt != nil {
		unmet = append(unmet, unmetf("revoked", "it is in doubt: %s; run `countersign test` on another host", receipt.Revoked(proven.Doubt)))
	}
	if proven.Enrolment == nil || len(t.Fleets) > 0 { // named fleets are a condition of their own
		return unmet
	}
	host := proven.Enrolment.Host.Or(record.Enrolment{})
	if record.Is(host.Reusable, true) && !record.Is(host.OlderInvite, true) && !host.Workflow.IsKnown() {
		lack := "its fleet " + quote(host.FleetID) + " is not named"
		if !host.FleetID.IsKnown() {
			lack = "that invite gave it no fleet to name; enrol it with one that does"
		}
		unmet = append(unmet, unmetf("reusable-invite", "its host enrolled with a reusable invite, whose holder can sign anything, and %s", lack))
	}
	return unmet
}

// labelDoubted says which of the jobs that stand against a commit are in doubt. They stand
// all the same, or revoking a host would clear its failures and its refused work.
func (g Gate) labelDoubted(ctx context.Context, w *weighing) error {
	for _, against := range w.against[:min(len(w.against), maxLabelled)] {
		_, proven, err := g.prove(ctx, against.ID)
		if err != nil {
			return err
		}
		if proven != nil && proven.Doubt != nil {
			w.seen[slices.IndexFunc(w.seen, func(s Seen) bool { return s.ID == against.ID })].InDoubt = true
		}
	}
	return nil
}
