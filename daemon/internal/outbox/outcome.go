package outbox

import "cmp"

// A State is where an attestation stands after it was sent.
type State string

// The states. An attestation in any of the last three is still in the spool.
const (
	Sealed   State = "sealed"   // in the chain
	Accepted State = "accepted" // durable at the control plane, which will seal it unasked
	Spooled  State = "spooled"  // waiting for the next try
	Refused  State = "refused"  // the control plane won't take these bytes
	Damaged  State = "damaged"  // the spool's file is no attestation, and the job's folder has none
)

// An Outcome is what became of one attestation.
type Outcome struct {
	// JobID is the entry's name in the spool.
	JobID      string `json:"job_id"`
	State      State  `json:"state"`
	Seq        int64  `json:"seq,omitzero"`
	RecordHash string `json:"record_hash,omitzero"`
	// Reason says why it isn't acknowledged, and Path where it is kept.
	Reason string `json:"reason,omitzero"`
	Path   string `json:"path,omitzero"`
	// Taken is set when it is refused because another record has its id or its idempotency key.
	Taken bool `json:"-"`
	// Repaired says why the spool's entry was replaced. The old one is kept aside.
	Repaired string `json:"-"`
	// Unnoted is why an acknowledged attestation could not be taken out of the spool.
	Unnoted error `json:"-"`
}

// Acknowledged reports whether the control plane has taken the attestation over.
func (o Outcome) Acknowledged() bool { return o.State == Sealed || o.State == Accepted }

// Stuck reports whether sending it again is of no use.
func (o Outcome) Stuck() bool { return o.State == Refused || o.State == Damaged }

// A Tally sums outcomes up.
type Tally struct {
	Delivered int `json:"delivered"`
	Spooled   int `json:"spooled"`
	Stuck     int `json:"stuck"`
	// Unnoted is that of the first outcome to have one.
	Unnoted error `json:"-"`
}

// TallyOf counts outcomes.
func TallyOf(outcomes []Outcome) (t Tally) {
	for _, o := range outcomes {
		switch {
		case o.Acknowledged():
			t.Delivered++
		case o.Stuck():
			t.Stuck++
		default:
			t.Spooled++
		}
		t.Unnoted = cmp.Or(t.Unnoted, o.Unnoted)
	}
	return t
}
