package client

import (
	"context"
	"fmt"
	"net/url"

	"github.com/countersign/countersign/shared/proof"
	"github.com/countersign/countersign/shared/wire"
)

// Checkpoint returns the org's newest signed note, not verified.
func (c *Client) Checkpoint(ctx context.Context) ([]byte, error) {
	return c.document(ctx, "/api/v1/checkpoint", "text/plain")
}

// Bundle returns a job's bundle, not verified.
func (c *Client) Bundle(ctx context.Context, jobID string) ([]byte, error) {
	return c.document(ctx, "/api/v1/jobs/"+url.PathEscape(jobID)+"/bundle", wire.JSON)
}

// Inclusion returns the proof that record seq is in the tree of that size.
func (c *Client) Inclusion(ctx context.Context, seq, size int64) ([]proof.Hash, error) {
	return c.proof(ctx, fmt.Sprintf("/api/v1/inclusion?seq=%d&size=%d", seq, size))
}

// Consistency returns the proof that the tree of size to starts with that of size from.
func (c *Client) Consistency(ctx context.Context, from, to int64) ([]proof.Hash, error) {
	return c.proof(ctx, fmt.Sprintf("/api/v1/consistency?from=%d&to=%d", from, to))
}

func (c *Client) proof(ctx context.Context, path string) ([]proof.Hash, error) {
	answer, err := call(ctx, c, get(path), nil, func(p wire.Proof) bool { return p.Hashes != nil })
	return answer.Hashes, err
}
