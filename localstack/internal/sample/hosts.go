package sample

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"time"

	"github.com/countersign/countersign/functions/tenant"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
	"github.com/countersign/countersign/shared/wire"
)

const gateFleet = "ci"

var people = []string{"gh:dev-payments", "gh:dev-web", "gh:dev-platform-reliability-oncall", "gh:dev-data"}

type host struct {
	wire.Daemon
	key ed25519.PrivateKey
}

func (h *host) identity() record.Identity {
	return record.Identity{FleetID: text(h.FleetID), Mode: text(h.Mode), DaemonID: text(h.ID)}
}

func (o *org) enrolTeam(ctx context.Context) error {
	for _, terms := range []struct{ name, fleet, owner string }{
		{"gate-runner", gateFleet, ""},
		{"build-box-02", "build", ""},
		{"payments-laptop", "laptops", people[0]},
		{"web-laptop", "laptops", people[1]},
		{"ip-10-42-118-207.eu-central-1.compute.internal", "build", people[2]},
		{"data-workstation", "laptops", people[3]},
		{"lost-laptop", "laptops", people[1]},
		{"old-build-box", "build", ""},
	} {
		invite, err := o.tenants.CreateInvite(ctx, o.Org, wire.InviteRequest{Mode: record.ModeBYOC, FleetID: terms.fleet, Owner: terms.owner})
		if err != nil {
			return err
		}
		h, err := o.enrol(ctx, invite.Secret, terms.name)
		if err != nil {
			return err
		}
		o.hosts = append(o.hosts, h)
	}
	o.gate, o.hosts = o.hosts[0], o.hosts[1:]
	invite, err := o.tenants.CreateInvite(ctx, o.Org, wire.InviteRequest{
		Mode: record.ModeBYOC, FleetID: gateFleet, Ephemeral: true, ExpiresIn: int64(tenant.MaxInviteLife / time.Second),
	})
	o.runnerInvite = invite.Secret
	return err
}

func (o *org) enrolRunner(ctx context.Context) (*host, error) {
	return o.enrol(ctx, o.runnerInvite, fmt.Sprint("runner-", o.id()))
}

func (o *org) enrol(ctx context.Context, invite, name string) (*host, error) {
	key := recordtest.Key(name)
	daemon, err := o.tenants.Enrol(ctx, wire.EnrolRequest{
		Invite: invite, Name: name, PublicKey: recordtest.Public(key).Base64(),
		Proof: base64.StdEncoding.EncodeToString(ed25519.Sign(key, wire.EnrolMessage(invite))),
	})
	o.made++
	return &host{daemon, key}, err
}

func (o *org) retireHost(ctx context.Context) error {
	return o.revokeLast(ctx, wire.Revocation{Retired: true})
}

// loseLaptop puts the second half of a host's records in doubt.
func (o *org) loseLaptop(ctx context.Context) error {
	length, err := o.chains.Length(ctx, o.Org)
	if err != nil {
		return err
	}
	return o.revokeLast(ctx, wire.Revocation{FromSeq: length / 2})
}

func (o *org) revokeLast(ctx context.Context, extent wire.Revocation) error {
	last := len(o.hosts) - 1
	_, err := o.tenants.RevokeDaemon(ctx, o.Org, o.hosts[last].ID, &extent)
	o.hosts = o.hosts[:last]
	return err
}
