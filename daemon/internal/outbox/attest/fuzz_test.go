package attest

import (
	"bytes"
	"testing"

	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
)

// The API can read whatever a host signs, and no input speaks for the host.
func FuzzRead(f *testing.F) {
	f.Add(recordtest.Attest(recordtest.Job("acme", "job")).Doc.Bytes())
	f.Add([]byte(`[{"job_id":"a","verification":{"duration_ms":12.0}},{"job_id":"b","execution":{"workers":[null,{"cost_usd":1e-7}]}}]`))
	signer := Signer{OrgID: "acme", Identity: record.Identity{DaemonID: record.Known("d")}, Key: recordtest.Key("host")}
	f.Fuzz(func(t *testing.T, input []byte) {
		for report, err := range Read(bytes.NewReader(input)) {
			if err != nil {
				continue
			}
			signed, err := signer.Sign(report.Record)
			if err != nil {
				continue
			}
			a, err := record.ParseAttestation(signed.Bytes)
			if err != nil {
				t.Fatalf("the API would refuse %s: %v", signed.Bytes, err)
			}
			run := a.Record.Execution
			if a.Record.OrgID != "acme" || !record.Is(run.DaemonID, "d") || !record.Is(run.ObservedBy, record.ObservedByAttest) ||
				run.Host.Integrity.IsKnown() {
				t.Errorf("the input spoke for the host: %s", signed.Bytes)
			}
			if !SameFacts(a.Record, signed.Record) {
				t.Errorf("%s doesn't say what was signed: %+v", signed.Bytes, signed.Record)
			}
		}
	})
}
