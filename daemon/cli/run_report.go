package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/cli/verifier"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/evidence/receipt"
	"github.com/countersign/countersign/daemon/internal/job"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/outbox/attest"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
)

type runResult struct {
	outbox.Outcome `json:",inline"`
	FinalOutcome   record.Text `json:"final_outcome"`
	HeadTree       record.Text `json:"head_tree"`
	PRURL          record.Text `json:"pr_url"`
	Integrity      record.Text `json:"integrity"`
	// Verified is set when the sealed record passed under the keys that this host pinned.
	Verified bool `json:"verified"`
	// URL is the job's page in the dashboard, once the control plane has the record.
	URL string `json:"url,omitzero"`
}

// reportRun delivers a job's record, and prints its receipt and then its id.
func (a *app) reportRun(ctx context.Context, box *outbox.Outbox, signed attest.Signed, mustDeliver bool) error {
	r := signed.Record
	outcomes, err := a.deliver(ctx, box, r.JobID)
	result := runResult{Outcome: outcomes[0], FinalOutcome: r.Verification.FinalOutcome, HeadTree: r.Subject.HeadTree, PRURL: r.Delivery.PRURL, Integrity: r.Execution.Host.Integrity}
	text := strings.TrimSpace(escape.Line(receipt.Finding(r)) + "\n" + receipt.Alarm(r))
	switch result.State {
	case outbox.Sealed:
		var sealed *receipt.Receipt
		if sealed, err = a.fetchReceipt(ctx, box, signed); sealed != nil {
			text, result.Verified = sealed.String(), sealed.Record.RecordSignature != nil
		}
	case outbox.Accepted:
		a.Notef("the control plane has the record and will seal it; `countersign show %s` then prints the receipt", r.JobID)
	default: // deliver has said why
	}
	if result.Delivered() {
		result.URL = box.Client.URL() + "/#/jobs/" + r.JobID
		text += "\n  Dashboard    " + escape.Line(result.URL)
	}
	if err == nil && (!record.Is(result.FinalOutcome, record.OutcomePass) || mustDeliver && !job.Delivered(r)) {
		err = console.Failed(nil)
	}
	if record.Is(result.Integrity, record.IntegrityFailed) {
		err = console.Exit(console.ExitGate, err)
	}
	// Said now, so that the id is also last where both streams are shown together.
	if err != nil && err.Error() != "" {
		a.Notef("%v", err)
		err = console.Exit(console.ExitCode(err), nil)
	}
	if printErr := a.Report(result, text+"\n"+r.JobID); err == nil {
		return printErr
	}
	return err
}

// fetchReceipt reads the sealed record back and verifies it. Failing to fetch it
// is no error, since it is delivered.
func (a *app) fetchReceipt(ctx context.Context, box *outbox.Outbox, signed attest.Signed) (*receipt.Receipt, error) {
	id, e := signed.Record.JobID, box.Enrolment
	stored, err := box.Client.Record(ctx, id)
	if err != nil {
		a.Notef("the record is delivered, but can't be read back: %v\n`countersign show %s` prints its receipt", err, id)
		return nil, nil
	}
	t := verifier.Trust{Source: verifier.SourcePinned}
	t.Options = verify.Options{Keys: e.Keys, Org: e.OrgID, AllowUnsigned: len(e.Keys) == 0}
	verdict, err := verify.Record(stored, t.Options)
	if t.LacksKey(err) {
		if t.Keys, err = a.newerPins(ctx); err != nil {
			return nil, err
		}
		t.AllowUnsigned = false
		verdict, err = verify.Record(stored, t.Options)
	}
	if err != nil {
		return nil, t.Explain(fmt.Errorf("the sealed record does not verify: %w", err))
	}
	var ours, sealed record.Record
	if err := errors.Join(json.Unmarshal(signed.Bytes, &ours), json.Unmarshal(stored, &sealed)); err != nil {
		return nil, console.Failed(err)
	}
	if verdict.Format != verify.FormatCountersign || sealed.ExecSignature == nil || *sealed.ExecSignature != *ours.ExecSignature {
		return nil, console.Failed(fmt.Errorf("the server's record of job %s is not the one that this host signed", id))
	}
	return &receipt.Receipt{Record: sealed, Hash: verdict.LastHash, Keys: t.Source}, nil
}
