package tenant

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// EphemeralLife is how long a host that an ephemeral invite enrolled may attest.
const EphemeralLife = 24 * time.Hour

// MaxEnrolments is how often one host may enrol, so that the links which a bundle must search stay few.
const MaxEnrolments = 1000

// keyOwner ties a key to a daemon. The id is not derived from the key, so that
// it can outlive it.
type keyOwner struct {
	DaemonID string `json:"daemon_id"`
}

// An enrolment is a request whose proof and invite have been checked.
type enrolment struct {
	inviteRef
	key             keyset.Key
	name, tokenHash string
	freshID         string // the daemon's id, should the key be new
}

// Enrol admits a host's key to the invite's org and returns the daemon with its
// token. The same request again gives the same answer. A key that the org
// already knows keeps its daemon, and a new invite gives it a new token.
func (s *Store) Enrol(ctx context.Context, req wire.EnrolRequest) (wire.Daemon, error) {
	if err := checkName(req.Name); err != nil {
		return wire.Daemon{}, err
	}
	if !strings.HasPrefix(req.Invite, wire.InvitePrefix) {
		return wire.Daemon{}, badInvite("that is not an invite: invites start with " + wire.InvitePrefix)
	}
	key, err := keyset.FromBase64(req.PublicKey)
	if err != nil {
		return wire.Daemon{}, malformed("public_key: %v; send the host's 32-byte Ed25519 key in standard base64", err)
	}
	proof, err := base64.StdEncoding.DecodeString(req.Proof)
	if err != nil || !key.Verify(wire.EnrolMessage(req.Invite), proof) {
		return wire.Daemon{}, wire.Problemf(http.StatusBadRequest, wire.CodeBadSignature,
			"proof does not verify under public_key; sign %q followed by the invite, and send it in standard base64", wire.EnrolMessage(""))
	}
	ref, err := load[inviteRef](ctx, s.table, inviteKey(hashOf(req.Invite)))
	if err != nil {
		return wire.Daemon{}, err
	}
	if !ref.found() {
		return wire.Daemon{}, badInvite("this control plane doesn't know that invite: " +
			"it was cut short, or KIWI_API_URL is not the one that issued it")
	}

	token := hostToken(req.Invite, proof)
	e := enrolment{ref.value, key, req.Name, hashOf(token), newID("dmn_")}
	var daemon storedDaemon
	err = s.As(record.Actor{Kind: record.ByInvite, ID: record.Known(e.ID)}).change(ctx, e.Org, func() (a action, err error) {
		daemon, a, err = s.planEnrolment(ctx, e)
		return a, err
	})
	if err != nil {
		return wire.Daemon{}, err
	}
	daemon.Token = token
	return daemon.Daemon, nil
}

// hostToken derives the token from the request, so that overlapping retries
// agree on it although only its hash is stored. It takes both the invite and
// the host's private key to work out: the proof is never stored or shown.
func hostToken(invite string, proof []byte) string {
	mac := hmac.New(sha256.New, []byte(invite))
	mac.Write(proof)
	return wire.TokenPrefix + hex.EncodeToString(mac.Sum(nil))
}

func (s *Store) planEnrolment(ctx context.Context, e enrolment) (storedDaemon, action, error) {
	invite, err := load[storedInvite](ctx, s.table, orgKey(e.Org, kindInvite, e.ID))
	if err != nil {
		return storedDaemon{}, action{}, err
	}
	if !invite.found() {
		return storedDaemon{}, action{}, badInvite("this invite no longer exists")
	}
	owner, err := load[keyOwner](ctx, s.table, orgKey(e.Org, kindKey, e.key.ID))
	if err != nil {
		return storedDaemon{}, action{}, err
	}
	if !owner.found() {
		owner.value.DaemonID = e.freshID
	}
	daemon, err := load[storedDaemon](ctx, s.table, orgKey(e.Org, kindDaemon, owner.value.DaemonID))
	if err != nil {
		return storedDaemon{}, action{}, err
	}

	var writes []table.Write
	d, terms := &daemon.value, invite.value.Invite
	if !daemon.found() {
		if err := s.awaitDuplicate(ctx, e, terms.UsedBy); err != nil {
			return storedDaemon{}, action{}, err
		}
		d.Daemon = wire.Daemon{
			ID: owner.value.DaemonID, OrgID: e.Org, Name: e.name, PublicKey: e.key.Base64(),
			Mode: terms.Mode, FleetID: terms.FleetID, Ephemeral: terms.Ephemeral, EnrolledAt: s.now(),
			Owner: terms.Owner, Repos: terms.Repos,
		}
		writes = append(writes, owner.save())
	} else if err := mayReturn(*d, e.key, terms); err != nil {
		return storedDaemon{}, action{}, err
	}

	stillInvited, err := s.stillInvited(ctx, *d)
	if problem, ok := errors.AsType[*wire.Problem](err); ok {
		problem.Status = http.StatusForbidden // no token was sent
	}
	if err != nil {
		return storedDaemon{}, action{}, err
	}
	superseded, err := s.chains.Supersede(ctx, e.Org, d.Link)
	if err != nil {
		return storedDaemon{}, action{}, err
	}
	writes = append(writes, superseded...)
	lost := len(superseded) > 0
	renewed := d.InviteID != terms.ID || s.expired(d.ExpiresAt)
	if !renewed && !lost && d.TokenHash == e.tokenHash {
		return *d, action{}, nil
	}
	if !renewed || d.InviteID != terms.ID {
		writes = append(writes, stillInvited...)
	}
	if renewed {
		spent, err := s.spend(invite, d.ID)
		if err == nil {
			err = d.renew(invite.value, s.now())
		}
		if err != nil {
			return storedDaemon{}, action{}, err
		}
		writes = append(writes, spent)
	}
	if d.TokenHash != "" && d.TokenHash != e.tokenHash {
		writes = append(writes, table.Write{Op: table.Delete, Item: table.Item{Key: grantKey(d.TokenHash)}})
	}
	d.TokenHash = e.tokenHash
	if !renewed && !lost { // only the proof differs, and a key can make any number of those
		return *d, action{writes: append(writes, saveDaemon(daemon)...)}, nil
	}
	return *d, admitting(record.HostEnrolled, daemon, writes...), nil
}

// renew puts a host under an invite, for the first time or again.
func (d *storedDaemon) renew(invite storedInvite, now time.Time) error {
	if d.Enrolments >= MaxEnrolments {
		return wire.Problemf(http.StatusConflict, wire.CodeConflict,
			"this key has enrolled %d times, which is the limit; enrol afresh with `countersign enroll --force INVITE`", MaxEnrolments)
	}
	if d.InviteID != "" && d.InviteID != invite.ID && !slices.Contains(d.EarlierInvites, d.InviteID) {
		d.EarlierInvites = append(d.EarlierInvites, d.InviteID)
	}
	d.InviteID, d.InvitedBy, d.Enrolments = invite.ID, invite.MadeBy, d.Enrolments+1
	if d.Ephemeral {
		d.ExpiresAt = now.Add(EphemeralLife)
	}
	return nil
}

// awaitDuplicate returns [table.ErrBusy] when whoever spent the invite may be a duplicate
// of this request, whose commit the reads so far saw only in part.
func (s *Store) awaitDuplicate(ctx context.Context, e enrolment, usedBy string) error {
	if usedBy == "" {
		return nil
	}
	user, err := load[storedDaemon](ctx, s.table, orgKey(e.Org, kindDaemon, usedBy))
	if err == nil && (!user.found() || user.value.PublicKey == e.key.Base64()) {
		return table.ErrBusy
	}
	return err
}

// mayReturn decides whether a known key may enrol again. Its terms can't change:
// attestations that it has signed and not yet delivered name them.
func mayReturn(d storedDaemon, key keyset.Key, invite wire.Invite) error {
	if !d.RevokedAt.IsZero() {
		return wire.Problemf(http.StatusForbidden, wire.CodeRevoked, "this host's key was revoked at %s; %s", stamp(d.RevokedAt), startAfresh)
	}
	if d.PublicKey != key.Base64() {
		return wire.Problemf(http.StatusForbidden, wire.CodeRevoked, "host %s has replaced this key; %s", d.ID, startAfresh)
	}
	if d.Job.TrustID != "" { // its links would go on naming that job's workflow and actor
		return wire.Problemf(http.StatusConflict, wire.CodeConflict,
			"this key is already enrolled as %s, by a CI job's identity; enrol a new key in an empty KOLO_HOME", d.ID)
	}
	if d.Mode != invite.Mode || d.FleetID != invite.FleetID || d.Ephemeral != invite.Ephemeral {
		return wire.Problemf(http.StatusConflict, wire.CodeConflict,
			"this key is already enrolled as %s (mode %s, fleet %s, ephemeral %t) and the invite says otherwise; "+
				"use an invite that agrees, or enrol a new key in an empty KOLO_HOME",
			d.ID, d.Mode, d.FleetID, d.Ephemeral)
	}
	if !record.SameName(d.Owner, invite.Owner) || !wire.SameRepos(d.Repos, invite.Repos) {
		return wire.Problemf(http.StatusConflict, wire.CodeConflict,
			"this key is already enrolled as %s (owner %s, for %s) and the invite says otherwise; "+
				"use an invite that agrees, or enrol a new key in an empty KOLO_HOME",
			d.ID, record.Known(d.Owner), wire.ListRepos(d.Repos))
	}
	return nil
}
