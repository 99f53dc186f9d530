package proof

import "github.com/go-json-experiment/json/jsontext"

// VerBundle is a bundle's "ver".
const VerBundle = "countersign/bundle/v1"

// A Bundle proves one job, its merges and its host's standing to an outsider. Of other records it holds only hashes.
type Bundle struct {
	Ver        string `json:"ver"`
	Checkpoint string `json:"checkpoint"`
	// Records holds the job's record and then its merges and admin links, in order of seq.
	Records []Included `json:"records"`
}

// Included is a record and its inclusion proof under the bundle's checkpoint.
type Included struct {
	Record jsontext.Value `json:"record"`
	Proof  []Hash         `json:"proof"`
}
