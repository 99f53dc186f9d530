package client

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/proof"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
)

// CheckFresh refuses a bundle that was fetched just now if a retired key signed its checkpoint. A saved
// file may be older than the rotation, but the control plane signs each answer with its newest key.
func CheckFresh(proven *verify.Proven) error {
	if id := proven.Checkpoint.KeyID; slices.Contains(proven.RetiredKeys, id) {
		return fmt.Errorf("the checkpoint is signed with the retired key %.80q, so there is no verdict. If a rotation is "+
			"being deployed, try again; otherwise tell the operator, since that key may be stolen", id)
	}
	return nil
}

// underRotatedKeys verifies a bundle that failed as unknown, since its own links don't lead to all its keys.
// An org that began after a rotation has no link, and a gate may pin a newer key than signed the job.
func (c *Client) underRotatedKeys(ctx context.Context, bundle []byte, trust verify.Options, unknown error) (*verify.Proven, error) {
	var b proof.Bundle
	if json.Unmarshal(bundle, &b) != nil {
		return nil, unknown
	}
	published, err := c.Keys(ctx)
	if err != nil {
		return nil, fmt.Errorf("the job is signed with a key that is not pinned, and the key set can't be had: %w", err)
	}
	trust.Keys = trust.Keys.Follow(published)
	// Earlier keys count only where a trusted key's checkpoint vouches for what they signed. Its org is for the verifier to judge.
	if _, err := proof.Open([]byte(b.Checkpoint), trust.Keys, trust.Org); err == nil || errors.Is(err, proof.ErrOtherOrg) {
		trust.Keys = slices.Concat(trust.Keys, predecessors(trust.Keys, b))
	}
	return verify.Bundle(bundle, trust)
}

// predecessors returns the keys from which a bundle's links lead to a trusted one; the verifier then demands each link's proof.
// The key set won't do for this, since any key, even a stolen one, can sign a statement that names the trusted one.
func predecessors(trusted keyset.Set, b proof.Bundle) (earlier keyset.Set) {
	for _, included := range slices.Backward(b.Records) {
		var link record.Admin
		if json.Unmarshal(included.Record, &link) != nil || link.Ver != record.VerAdmin || link.Action != record.KeyRotated {
			continue
		}
		old, next, err := keyset.Rotation(link.SigningKey.Or(record.KeyRotation{})).Open()
		if err == nil && (trusted.Has(next) || earlier.Has(next)) && !trusted.Has(old) {
			old.Retired = true
			earlier = append(earlier, old)
		}
	}
	return earlier
}
