package witness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/shared/proof"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
)

// A Head is a line of an audit log, as a sealed record or anchor names it.
type Head struct {
	DaemonID  string `json:"daemon_id"`
	AuditSeq  int64  `json:"audit_seq"`
	AuditHead string `json:"audit_head"`
	// RecordID, Seq and SealedAt are the record's.
	RecordID string `json:"record_id"`
	Seq      int64  `json:"seq"`
	SealedAt string `json:"sealed_at"`
}

// A HeadSource passes sealed heads to visit, in any order. They are verified only
// once it has returned nil.
type HeadSource func(visit func(Head) error) error

// A Chain is where the heads of one log are sealed.
type Chain struct {
	API *client.Client
	// Trust must name the keys and the org. Its Checkpoint, if any, is one that the chain must extend.
	Trust verify.Options
	// IDs are the identities under which the log's host has been enrolled.
	IDs []string
	// PublicKeys holds, for each of them whose keys the caller knows, every key that it has had.
	PublicKeys map[string][]string
	// Checkpoint is set by [Chain.Whole] to the one that it read the chain against.
	Checkpoint *proof.Checkpoint
}

// Listed is the HeadSource that a host's own token allows. It can't tell if the listing leaves a record out.
func (c *Chain) Listed(ctx context.Context) HeadSource {
	return func(visit func(Head) error) error {
		for _, id := range c.IDs {
			for stored, err := range c.API.List(ctx, client.Filter{Host: id, Limit: 1000}) {
				if err == nil {
					_, err = verify.Record(stored, c.Trust)
				}
				if err == nil {
					_, err = c.offer(stored, visit)
				}
				if err != nil {
					return err
				}
			}
		}
		return nil
	}
}

// Whole is the HeadSource that reads all of the org's chain against a checkpoint, so
// that no record under that checkpoint can be left out. It takes a read token.
func (c *Chain) Whole(ctx context.Context) HeadSource {
	return func(visit func(Head) error) (err error) {
		trust := c.Trust
		trust.Checkpoint, err = c.newest(ctx)
		if err != nil {
			return err
		}
		r, w := io.Pipe()
		var records int64
		copied := make(chan struct{})
		go func() {
			defer close(copied)
			var err error
			records, err = c.export(ctx, w, visit)
			w.CloseWithError(err)
		}()
		verdict, err := verify.Stream(r, trust)
		r.CloseWithError(io.ErrClosedPipe)
		<-copied
		switch {
		case verify.RuleOf(err) == verify.RuleEmpty && c.Checkpoint.Size == 0:
			return nil
		case err == nil && (verdict.Records != records || records < c.Checkpoint.Size):
			return &verify.Failure{Rule: verify.RuleCut, Detail: "the server's export is not the chain that its checkpoint covers"}
		}
		return err
	}
}

// newest fetches the server's checkpoint, and holds it to the one that the caller brought.
func (c *Chain) newest(ctx context.Context) ([]byte, error) {
	note, err := c.API.Checkpoint(ctx)
	if err != nil {
		return nil, err
	}
	now, err := proof.Open(note, c.Trust.Keys, c.Trust.Org)
	if err != nil {
		return nil, &verify.Failure{Rule: verify.RuleCheckpoint, Detail: "the server's checkpoint can't be used: " + err.Error()}
	}
	c.Checkpoint = &now
	if c.Trust.Checkpoint == nil {
		return note, nil
	}
	held, err := proof.Open(c.Trust.Checkpoint, c.Trust.Keys, c.Trust.Org)
	if err != nil {
		return nil, &verify.Failure{Rule: verify.RuleCheckpoint, Detail: "the checkpoint that you gave can't be used: " + err.Error()}
	}
	err = c.API.ProveExtends(ctx, now, held)
	if errors.Is(err, proof.ErrRolledBack) || errors.Is(err, proof.ErrForked) {
		return nil, &verify.Failure{Rule: verify.RuleRewritten, Detail: err.Error()}
	}
	return note, err
}

func (c *Chain) export(ctx context.Context, w io.Writer, visit func(Head) error) (records int64, err error) {
	for stored, err := range c.API.Records(ctx, 0) {
		if err != nil {
			return records, err
		}
		seq, err := c.offer(stored, visit)
		if err != nil {
			return records, err
		}
		records++
		if seq != records {
			return records, &verify.Failure{Rule: verify.RuleSequence, Seq: records, Detail: "the server's export leaves this record out"}
		}
		if _, err := w.Write(slices.Concat(stored, []byte{'\n'})); err != nil {
			return records, err
		}
	}
	return records, nil
}

// offer passes on the record's head if it is one of this log's, and returns the record's seq.
func (c *Chain) offer(stored []byte, visit func(Head) error) (int64, error) {
	var r record.Anchor // a job's record has these members too
	if err := json.Unmarshal(stored, &r); err != nil {
		return 0, &verify.Failure{Rule: verify.RuleFormat, Detail: "the server sent something that is not a record: " + err.Error()}
	}
	id, host := r.Execution.DaemonID.String(), r.Execution.Host
	if !slices.Contains(c.IDs, id) || host.AuditSeq.Or(0) <= 0 || !host.AuditHead.IsKnown() {
		return r.Seq, nil
	}
	if keys, known := c.PublicKeys[id]; known && !slices.Contains(keys, r.Execution.DaemonPubkey.String()) {
		detail := fmt.Sprintf("it names host %s, whose key didn't sign it", id)
		return 0, &verify.Failure{Rule: verify.RuleUnknownHost, Seq: r.Seq, RecordID: r.RecordID, Detail: detail}
	}
	return r.Seq, visit(Head{id, host.AuditSeq.Or(0), host.AuditHead.String(), r.RecordID, r.Seq, r.SealedAt})
}
