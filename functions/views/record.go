package views

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/shared/record"
)

// A Record is a sealed one, decoded once for all views. At most one of its kinds is set.
type Record struct {
	ledger.Sealed
	SealedAt time.Time

	Job     *record.Record
	Anchor  *record.Anchor
	Merge   *record.Merge
	Forge   *record.Forge
	Verdict *record.Verdict
	Admin   *record.Admin
}

// after returns the records that follow a seq: at most limit, and fewer if they are large.
func (s *Store) after(ctx context.Context, org string, seq int64, limit int) ([]Record, error) {
	page, err := s.chains.Page(ctx, org, ledger.Query{Cursor: seq, Limit: limit})
	if err != nil {
		return nil, err
	}
	records := make([]Record, len(page.Records))
	for i, sealed := range page.Records {
		records[i], err = decodeRecord(sealed)
		if err != nil {
			return nil, err
		}
	}
	return records, nil
}

func decodeRecord(sealed ledger.Sealed) (Record, error) {
	// The ledger refused duplicate members before it sealed the record.
	decode := func(into any) error { return json.Unmarshal(sealed.Body, into, jsontext.AllowDuplicateNames(true)) }
	r := Record{Sealed: sealed}
	var header struct {
		Ver      string    `json:"ver"`
		SealedAt time.Time `json:"sealed_at"`
	}
	err := decode(&header)
	r.SealedAt = header.SealedAt.UTC()
	switch header.Ver {
	case record.VerExecution:
		err = decode(&r.Job)
	case record.VerAnchor:
		err = decode(&r.Anchor)
	case record.VerMerge:
		err = decode(&r.Merge)
	case record.VerForge:
		err = decode(&r.Forge)
	case record.VerVerdict:
		err = decode(&r.Verdict)
	case record.VerAdmin:
		err = decode(&r.Admin)
	}
	if err != nil {
		return Record{}, fmt.Errorf("%w: record %d can't be read: %.200w", ledger.ErrDamaged, sealed.Seq, err)
	}
	return r, nil
}
