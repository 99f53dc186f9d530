package tenant

import (
	"context"
	"encoding/base64"
	"net/http"

	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// MaxEarlierKeys is how often one host may replace its key. They share its item.
const MaxEarlierKeys = 256

// ReplaceKey gives a daemon a new key, on proof of both. Its id and token stay,
// and the same request again gives the same answer. No key serves twice in an
// org, so an old request can't undo a later one.
func (s *Store) ReplaceKey(ctx context.Context, org, id string, req wire.HostKeyRequest) (wire.Daemon, error) {
	key, err := keyset.FromBase64(req.PublicKey)
	if err != nil {
		return wire.Daemon{}, malformed("public_key: %v; send the host's new 32-byte Ed25519 key in standard base64", err)
	}
	var daemon row[storedDaemon]
	err = s.change(ctx, org, func() (action, error) {
		// The owner is read first, so that a duplicate request's commit between the reads shows as done.
		owner, err := load[keyOwner](ctx, s.table, orgKey(org, kindKey, key.ID))
		if err != nil {
			return action{}, err
		}
		daemon, err = load[storedDaemon](ctx, s.table, orgKey(org, kindDaemon, id))
		if err != nil {
			return action{}, err
		}
		d := &daemon.value
		if !daemon.found() {
			return action{}, missing("daemon")
		}
		if !d.RevokedAt.IsZero() {
			return action{}, hostRevoked(d.RevokedAt)
		}
		stillInvited, err := s.stillInvited(ctx, *d)
		if err != nil {
			return action{}, err
		}
		old, done := d.PublicKey, d.PublicKey == req.PublicKey && len(d.EarlierKeys) > 0
		if done {
			old = d.EarlierKeys[len(d.EarlierKeys)-1].PublicKey
		}
		message := wire.HostKeyMessage(org, id, old, req.PublicKey)
		switch {
		case !proves(old, message, req.OldProof):
			return action{}, wire.Problemf(http.StatusBadRequest, wire.CodeBadSignature,
				"old_proof does not verify under this host's key; if that key is lost or someone else replaced it, revoke the host and enrol afresh")
		case !proves(req.PublicKey, message, req.Proof):
			return action{}, wire.Problemf(http.StatusBadRequest, wire.CodeBadSignature,
				"proof does not verify under public_key; sign the same message with both keys")
		case done:
			return action{}, nil
		case owner.found():
			return action{}, wire.Problemf(http.StatusConflict, wire.CodeConflict, "the org has seen that key before; make a new one")
		case len(d.EarlierKeys) >= MaxEarlierKeys:
			return action{}, wire.Problemf(http.StatusConflict, wire.CodeConflict,
				"this host has replaced its key %d times, which is the limit; enrol afresh with `countersign enroll --force INVITE`", MaxEarlierKeys)
		}
		d.EarlierKeys = append(d.EarlierKeys, wire.EarlierKey{PublicKey: old, ReplacedAt: s.now()})
		d.PublicKey, owner.value.DaemonID = req.PublicKey, id
		return admitting(record.HostRekeyed, daemon, append(stillInvited, owner.save())...), nil
	})
	if err != nil {
		return wire.Daemon{}, err
	}
	return daemon.value.Daemon, nil
}

// proves takes the key and the signature in standard base64.
func proves(publicKey string, message []byte, signature string) bool {
	key, keyErr := keyset.FromBase64(publicKey)
	sig, err := base64.StdEncoding.DecodeString(signature)
	return keyErr == nil && err == nil && key.Verify(message, sig)
}
