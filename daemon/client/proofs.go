package client

import (
	"context"
	"fmt"
	"net/url"

	"github.com/countersign/countersign/shared/proof"
	"github.com/countersign/countersign/shared/verify"
	"github.com/countersign/countersign/shared/wire"
)

// Checkpoint returns the org's newest signed note, not verified.
func (c *Client) Checkpoint(ctx context.Context) ([]byte, error) {
	return c.document(ctx, "/api/v1/checkpoint", "text/plain")
}

// JobBundle fetches a job's bundle, with the links on its host and keys. It verifies nothing.
func (c *Client) JobBundle(ctx context.Context, jobID string) ([]byte, error) {
	return c.document(ctx, "/api/v1/jobs/"+url.PathEscape(jobID)+"/bundle?trust=true", wire.JSON)
}

// ProveJob fetches a job's bundle and verifies it. The error is a
// [*verify.Failure] if the bundle is at fault, and then the bundle is returned too.
func (c *Client) ProveJob(ctx context.Context, jobID string, trust verify.Options) (bundle []byte, proven *verify.Proven, err error) {
	bundle, err = c.JobBundle(ctx, jobID)
	if err != nil {
		return nil, nil, err
	}
	proven, err = verify.Bundle(bundle, trust)
	if verify.RuleOf(err) == verify.RuleUnknownKey {
		proven, err = c.underRotatedKeys(ctx, bundle, trust, err)
	}
	if err == nil && proven.JobID != jobID {
		detail := fmt.Sprintf("the server sent the bundle of job %s in its place, which is not of job %s", proven.JobID, jobID)
		return bundle, nil, &verify.Failure{Rule: verify.RuleBundle, Detail: detail}
	}
	if err == nil {
		err = CheckFresh(proven)
	}
	return bundle, proven, err
}

// Inclusion returns the proof that record seq is in the tree of that size.
func (c *Client) Inclusion(ctx context.Context, seq, size int64) ([]proof.Hash, error) {
	return c.proof(ctx, fmt.Sprintf("/api/v1/inclusion?seq=%d&size=%d", seq, size))
}

// ProveExtends has the control plane prove that now's tree starts with the whole of held's.
// The error is [proof.ErrRolledBack] or [proof.ErrForked] if it doesn't, and any other if no proof came.
func (c *Client) ProveExtends(ctx context.Context, now, held proof.Checkpoint) (err error) {
	var path []proof.Hash
	if 0 < held.Size && held.Size < now.Size {
		path, err = c.proof(ctx, fmt.Sprintf("/api/v1/consistency?from=%d&to=%d", held.Size, now.Size))
		if err != nil {
			return err
		}
	}
	return now.Extends(held, path)
}

func (c *Client) proof(ctx context.Context, path string) ([]proof.Hash, error) {
	answer, err := call(ctx, c, get(path), nil, func(p wire.Proof) bool { return p.Hashes != nil })
	return answer.Hashes, err
}
