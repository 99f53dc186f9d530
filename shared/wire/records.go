package wire

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/shared/proof"
)

// Limits on requests and pages. Lambda carries 6 MB each way, less its encoding.
const (
	MaxBody      = 4 << 20
	MaxBatch     = 500 // attestations in one application/x-ndjson request
	DefaultLimit = 100
	MaxLimit     = 1000 // a page also ends early when its records grow large
)

// A Result answers one attestation of an application/x-ndjson request, in the
// order sent. It is also the body of the 202 for a single attestation, and for
// the record of a job that is accepted but not sealed yet.
type Result struct {
	// Line is the request line, from 1.
	Line int `json:"line,omitzero"`
	// Status is what the attestation alone would have got: 201, 200, 202, 4xx or 5xx.
	Status     int      `json:"status"`
	JobID      string   `json:"job_id,omitzero"`
	RecordID   string   `json:"record_id,omitzero"`
	Seq        int64    `json:"seq,omitzero"`
	RecordHash string   `json:"record_hash,omitzero"`
	Problem    *Problem `json:"problem,omitzero"`
}

// A Page is part of an org's chain, each record as it is stored. Next is the
// value of "after" (or of "before", newest first) that continues it, or null.
type Page struct {
	Records []jsontext.Value `json:"records"`
	Next    *int64           `json:"next"`
}

// A Proof answers GET /api/v1/inclusion and /api/v1/consistency, as RFC 6962 orders its hashes.
type Proof struct {
	Hashes []proof.Hash `json:"proof"`
}
