package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record"
)

// maxRotations is more keys than a deployment's settings can hold.
const maxRotations = 64

// rotations selects an org's key.rotate links.
func rotations() Lookup { return Lookup{"rotations", "all"} }

// rotationID is the record id of the link that replaces the key with that x, so a chain can hold only one.
func rotationID(x string) string { return "adm_key_" + keyHash(x)[:32] }

// missedRotations returns the key that may sign over h, and the statements that the chain must take first.
// Statements come from the settings alone. The table is asked only whether the chain has replaced a key.
func (l *Ledger) missedRotations(ctx context.Context, org string, h head) (key keyset.Key, missed []keyset.Rotation, err error) {
	if l.ring.Signer == nil {
		return key, nil, nil
	}
	keys, err := l.keys(ctx)
	if err != nil {
		return key, nil, err
	}
	key = keys[0]
	if h.KeyID == "" || h.KeyID == key.ID {
		return key, nil, nil
	}
	claims := []table.Key{claimKey(org, rotationID(key.X()))}
	for _, newer := range keys {
		if newer.ID == h.KeyID || newer.Rotation == nil {
			break
		}
		missed = slices.Insert(missed, 0, *newer.Rotation)
		claims = append(claims, claimKey(org, rotationID(newer.Rotation.Old)))
	}
	replaced, err := l.table.Get(ctx, claims...)
	for _, item := range replaced {
		// A link after h is a faster writer's, and no commit over h can land.
		if c, _, _ := decode[claim](item); c.Seq <= h.Seq {
			return key, nil, fmt.Errorf("%w: this deployment's keys are from before a rotation that the chain holds. "+
				"The operator must deploy the newest rotation's settings again", ErrKeyDropped)
		}
	}
	return key, missed, err
}

// keys returns the ring's key set. Settings that contradict themselves are no passing failure of the signer.
func (l *Ledger) keys(ctx context.Context) (keyset.Set, error) {
	keys, err := l.ring.Set(ctx)
	switch {
	case errors.Is(err, signer.ErrWrongKey):
		return nil, fmt.Errorf("%w: %w", ErrKeyDropped, err)
	case err != nil:
		return nil, &signerError{err}
	}
	return keys, nil
}

// signWith signs only as key, which was checked against the chain: an alias in KMS may have moved since.
func (l *Ledger) signWith(ctx context.Context, key keyset.Key, message []byte) ([]byte, error) {
	by, sig, err := l.ring.Signer.Sign(ctx, message)
	if err == nil && by.ID != key.ID {
		err = fmt.Errorf("it has just changed from %s to %s", key.ID, by.ID)
	}
	if err != nil {
		return nil, &signerError{err}
	}
	return sig, nil
}

// rotationLinks returns the drafts of the statements' links, and the writes that go with their claims.
func (l *Ledger) rotationLinks(org string, statements []keyset.Rotation) ([]draft, []table.Write, error) {
	attempts := make([]*attempt, len(statements))
	for i, r := range statements {
		entry, err := Admin(record.Admin{
			Header: record.Header{Ver: record.VerAdmin, RecordID: rotationID(r.Old), OrgID: org},
			Action: record.KeyRotated, By: record.Actor{Kind: record.ByOperator}, At: record.Known(r.SignedAt),
			SigningKey: record.Known(record.KeyRotation(r)),
		})
		if err != nil {
			return nil, nil, err
		}
		entry.lookups = append(entry.lookups, rotations())
		attempts[i] = newAttempt(org, entry)
	}
	drafts, writes := (&admitter{Ledger: l, org: org}).claims(attempts, nil)
	return drafts, writes, nil
}

// sealRotations gives an idle org the links that it has missed, so that a bundle can carry them.
func (l *Ledger) sealRotations(ctx context.Context, org string) error {
	if len(l.ring.Statements) == 0 {
		return nil
	}
	for retry := (table.Backoff{}); ; {
		h, err := l.head(ctx, org)
		if err != nil {
			return err
		}
		_, writes, err := l.seal(ctx, org, h, nil, 0)
		if err != nil || len(writes) == 0 {
			return err
		}
		err = l.table.Commit(ctx, writes...)
		if err == nil || !retry.Wait(ctx) {
			return err
		}
	}
}
