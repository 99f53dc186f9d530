package outbox

import (
	"slices"
	"time"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// A Remote is the control plane at which a host is enrolled.
type Remote struct {
	// Host is who this host is there.
	Host *state.Enrolment
	// API holds the host's token, and calls the enrolled URL.
	API *client.Client
}

// Connect returns the remote of an enrolment. It sends nothing.
func Connect(e *state.Enrolment) (*Remote, error) {
	api, err := client.New(e.APIURL, e.Token)
	return &Remote{e, api}, err
}

// Skew is how far this host's clock was from the control plane's at its last answer.
func (r *Remote) Skew() client.Skew {
	skew, _ := r.API.Skew()
	return skew
}

// Now takes the later of the two clocks, so that one that is behind ages nothing early.
func (r *Remote) Now() time.Time { return r.Skew().Later(time.Now()).UTC() }

// signed reports whether a key that the host has had under its present id signed a.
func (r *Remote) signed(a *record.Attestation) bool {
	run := a.Record.Execution
	return a.Record.OrgID == r.Host.OrgID && record.Is(run.DaemonID, r.Host.ID) &&
		slices.Contains(r.Host.PublicKeys(), run.DaemonPubkey.String())
}
