package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/changes"
	"github.com/countersign/countersign/shared/proof"
	"github.com/countersign/countersign/shared/verify"
	"github.com/countersign/countersign/shared/wire"
)

// margin is how long before the period the reading starts, since the forge's clock and the control plane's may differ.
const margin = 24 * time.Hour

// A chain is an org's as of one checkpoint.
type chain struct {
	api        *client.Client
	trust      verify.Options
	checkpoint proof.Checkpoint
}

// Online reads the chain from shortly before the period to the newest checkpoint, and looks up what it needs of the earlier part.
// It reads on past the period, since a webhook can come late and a revocation reaches back.
func (q Request) Online(ctx context.Context, api *client.Client) (*changes.Report, error) {
	c, err := q.open(ctx, api)
	if err != nil {
		return nil, err
	}
	first, err := c.lastBefore(ctx, q.Since.Add(-margin))
	if err != nil {
		return nil, err
	}
	fold := changes.NewFold(q.Query, q.Scratch)
	verdict, err := c.read(ctx, first, fold)
	if err != nil {
		return nil, err
	}
	older := lookup{chain: c, fold: fold, since: q.Since, before: first, asked: map[string]bool{}, added: map[int64]bool{}}
	if first > 1 {
		if err := older.run(ctx); err != nil {
			return nil, err
		}
	}
	report, err := q.conclude(fold, verdict)
	if err == nil {
		report.Notes = append(report.Notes, older.notes...)
	}
	return report, err
}

// open fetches the checkpoint, and verifies it. With no KeySource it trusts the published keys, and says so.
func (q *Request) open(ctx context.Context, api *client.Client) (*chain, error) {
	who, err := api.Whoami(ctx)
	if err != nil {
		return nil, err
	}
	if len(who.Repos) > 0 {
		return nil, fmt.Errorf("a report needs the whole chain, and this token reads only the records of %s; "+
			"set KIWI_TOKEN to a read token that was made without --repo", wire.ListRepos(who.Repos))
	}
	note, err := api.Checkpoint(ctx)
	if client.HasCode(err, wire.CodeUnsigned) {
		return nil, errors.New("the control plane has no signing key, so it has no checkpoint; give an export with --from and --allow-unsigned")
	}
	if err != nil {
		return nil, err
	}
	published, err := api.Keys(ctx)
	if err != nil {
		return nil, err
	}
	if q.KeySource == "" {
		q.Trust.Keys, q.KeySource = published, "fetched just now from the server that sent the records; pin them with --keys"
	}
	c := &chain{api: api, trust: q.Trust}
	c.trust.Org = cmp.Or(c.trust.Org, who.OrgID)
	trusted := q.Trust.Keys.Follow(published)
	c.checkpoint, err = proof.Open(note, trusted, c.trust.Org)
	if err != nil {
		return nil, client.WrongAnswerf("the control plane's checkpoint can't be used: %v", err)
	}
	if key, _ := trusted.Find(c.checkpoint.KeyID); key.Retired {
		return nil, client.WrongAnswerf("the checkpoint is signed with the retired key %.80q; if no rotation is being deployed, "+
			"tell the operator, since that key may be stolen", key.ID)
	}
	// Every record is proven to lie under that checkpoint, which so vouches for those that earlier keys signed.
	c.trust.Keys = slices.Concat(trusted, slices.DeleteFunc(slices.Clone(published), trusted.Has))
	return c, nil
}

// lastBefore bisects for the last record that was sealed before a time, or else gives 1.
func (c *chain) lastBefore(ctx context.Context, t time.Time) (int64, error) {
	low, high := int64(1), c.checkpoint.Size+1
	for high-low > 1 {
		middle := low + (high-low)/2
		sealed, err := c.sealedAt(ctx, middle)
		if err != nil {
			return 0, err
		}
		if sealed.Before(t) {
			low = middle
		} else {
			high = middle
		}
	}
	return low, nil
}

// sealedAt proves its record, or a server could move the period's start by lying.
func (c *chain) sealedAt(ctx context.Context, seq int64) (time.Time, error) {
	for stored, err := range c.api.List(ctx, client.Filter{After: seq - 1, Limit: 1}) {
		if err != nil {
			return time.Time{}, err
		}
		doc, verdict, err := c.check(stored)
		if err != nil {
			return time.Time{}, err
		}
		if verdict.LastSeq != seq {
			break
		}
		if err := c.prove(ctx, verdict); err != nil {
			return time.Time{}, err
		}
		text, _ := doc.Text("sealed_at")
		return time.Parse(time.RFC3339, text)
	}
	return time.Time{}, client.WrongAnswerf("the control plane's checkpoint covers seq %d, and it did not serve that record", seq)
}

// check verifies one record's signatures. An unsigned one from before the first key passes, and is believed only under the checkpoint.
func (c *chain) check(stored []byte) (canon.Object, *verify.Verdict, error) {
	options := c.trust
	options.AllowUnsigned = true
	verdict, err := verify.Record(stored, options)
	if err != nil {
		return canon.Object{}, nil, err
	}
	doc, err := canon.Parse(stored)
	return doc, verdict, err
}

func (c *chain) prove(ctx context.Context, v *verify.Verdict) error {
	path, err := c.api.Inclusion(ctx, v.LastSeq, c.checkpoint.Size)
	if err != nil {
		return err
	}
	if err := c.checkpoint.Includes(v.LastSeq, v.LastHash, path); err != nil {
		return client.WrongAnswerf("the records that the control plane served are not those of its checkpoint: %v", err)
	}
	return nil
}

// read verifies and folds the records from a seq to the checkpoint. The proof of the last one covers all that it links to.
func (c *chain) read(ctx context.Context, first int64, fold *changes.Fold) (*verify.Verdict, error) {
	if c.checkpoint.Size == 0 {
		return &verify.Verdict{Org: c.trust.Org, Included: true}, nil
	}
	records, sink := io.Pipe()
	defer records.Close()
	go func() { sink.CloseWithError(c.copy(ctx, sink, first)) }()
	options := c.trust
	options.After, options.Visit = first-1, fold.Read
	options.AllowRetiredKey = true // the checkpoint, whose key is in use, vouches for them below
	verdict, err := verify.Stream(records, options)
	if err != nil {
		return nil, err
	}
	if verdict.FirstSeq != first || verdict.LastSeq != c.checkpoint.Size || verdict.JobID != "" {
		return nil, client.WrongAnswerf("the control plane served seq %d to %d, and not %d to %d, where its checkpoint ends",
			verdict.FirstSeq, verdict.LastSeq, first, c.checkpoint.Size)
	}
	verdict.Included = true
	return verdict, c.prove(ctx, verdict)
}

func (c *chain) copy(ctx context.Context, to io.Writer, first int64) error {
	seq := first
	for stored, err := range c.api.Records(ctx, first-1) {
		if err == nil {
			_, err = fmt.Fprintf(to, "%s\n", stored)
		}
		if err != nil || seq == c.checkpoint.Size {
			return err
		}
		seq++
	}
	return nil
}
