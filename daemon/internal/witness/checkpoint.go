package witness

import (
	"context"
	"errors"
	"fmt"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/proof"
	"github.com/countersign/countersign/shared/wire"
)

// An offer is the server's newest checkpoint. The zero offer is that of a control plane with no key.
type offer struct {
	proof.Checkpoint
	note []byte
	keys keyset.Set
	// newKey is set when its signer isn't pinned.
	newKey *keyset.Key
}

func (s *checker) follow(ctx context.Context) error {
	if s.Alarm != nil {
		return s.standing()
	}
	o, err := s.fetch(ctx)
	switch {
	case err != nil:
		return s.raise(err)
	case o.note == nil && s.Held != nil:
		return s.raise(errUnsigned)
	case o.note == nil:
		return nil
	}
	if err := s.consistent(ctx, o); err != nil {
		return s.raise(err)
	}
	if o.newKey == nil && string(o.note) == s.Note {
		return nil
	}
	return s.take(o)
}

var errUnsigned = &finding{kind: Unsigned, detail: "it had a signing key, and now says that it has none"}

func (s *checker) fetch(ctx context.Context) (o offer, err error) {
	e := s.remote.Host
	o.note, err = s.remote.API.Checkpoint(ctx)
	switch {
	case client.HasCode(err, wire.CodeUnsigned) && len(e.Keys) == 0:
		return offer{}, nil
	case client.HasCode(err, wire.CodeUnsigned):
		return o, errUnsigned
	case err != nil:
		return o, s.refusal(err, "a checkpoint", o)
	}
	o.keys = e.Keys
	o.Checkpoint, err = proof.Open(o.note, o.keys, e.OrgID)
	if errors.Is(err, proof.ErrUnknownKey) {
		o.keys, err = s.publishedKeys(ctx)
		if err != nil {
			return o, err
		}
		o.Checkpoint, err = proof.Open(o.note, o.keys, e.OrgID)
		if errors.Is(err, proof.ErrUnknownKey) { // no alarm: during a deployment, two answers may come from two versions
			return o, errors.New("the control plane's checkpoint is signed by a key that it does not publish; " +
				"if its key is being changed, try again")
		}
		key, _ := o.keys.Find(o.KeyID)
		o.newKey = &key
	}
	if err != nil {
		return o, &finding{kind: NoProof, detail: "its checkpoint can't be used: " + err.Error(), offer: o}
	}
	return o, nil
}

// publishedKeys names each key afresh, so that none can take a pinned key's name.
func (s *checker) publishedKeys(ctx context.Context) (named keyset.Set, err error) {
	published, err := s.remote.API.Keys(ctx)
	for _, key := range published {
		fresh, err := keyset.New(key.Public)
		if err != nil {
			return nil, err
		}
		fresh.Rotation = key.Rotation
		named = append(named, fresh)
	}
	return named, err
}

func (s *checker) consistent(ctx context.Context, o offer) error {
	if s.Held == nil {
		return nil
	}
	switch err := s.remote.API.ProveExtends(ctx, o.Checkpoint, *s.Held); {
	case errors.Is(err, proof.ErrRolledBack):
		return &finding{kind: Rollback, detail: err.Error(), offer: o}
	case errors.Is(err, proof.ErrForked):
		return &finding{kind: Fork, detail: err.Error(), offer: o}
	case err != nil:
		return s.refusal(err, fmt.Sprintf("to prove that its %d records start with the %d that it held before", o.Size, s.Held.Size), o)
	}
	return nil
}

// take holds an offer from now on. Of the published keys, it pins the one that signed it and those
// to which statements lead from a pinned key.
func (s *checker) take(o offer) (err error) {
	if o.newKey != nil {
		detail := map[string]any{"key_id": o.KeyID, "from": s.Held, "to": o.Checkpoint}
		if err := s.log(actionPin, audit.OK, detail); err != nil {
			return err
		}
		e, err := s.home.Pin(s.remote.Host.ID, *o.newKey, o.keys)
		if err != nil {
			return err
		}
		s.remote.Host.Keys, s.report.Pinned = e.Keys, o.KeyID
	}
	s.Held, s.Note = nil, string(o.note)
	if o.note != nil {
		s.Held = &o.Checkpoint
	}
	return s.save()
}

// refusal makes a finding of an answer that no sound control plane gives. Being
// down, or turning away a revoked or expired host, only keeps the check from passing.
func (s *checker) refusal(err error, what string, o offer) error {
	switch {
	case !client.TurnedAway(err) || client.HasCode(err, wire.CodeRevoked, wire.CodeExpired):
		return err
	case !client.HasCode(err, wire.CodeUnauthenticated):
		return &finding{kind: NoProof, detail: fmt.Sprintf("it refused %s: %v", what, err), offer: o}
	case !s.home.StillEnrolled(s.remote.Host):
		return errors.New("this host enrolled again during the check; try again")
	}
	return &finding{kind: Forgotten, detail: "it no longer knows this host's enrolment", offer: o}
}
