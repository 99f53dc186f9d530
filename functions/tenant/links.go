package tenant

import (
	"context"
	"time"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// As returns the store for what by does. A new store acts for the operator.
func (s *Store) As(by record.Actor) *Store {
	acting := *s
	acting.by = by
	return &acting
}

// An action is the writes that change who may act for an org, and the link that says so.
type action struct {
	link   record.Admin
	writes []table.Write
}

// commit makes one attempt at an action. A revocation doesn't wait for the signing key.
func (s *Store) commit(ctx context.Context, org string, a action) error {
	if err := s.linkFirst(ctx, org, a); err != nil {
		return err
	}
	link := a.link
	link.Header = record.Header{Ver: record.VerAdmin, RecordID: newID("adm_"), OrgID: org}
	link.By, link.At = s.by, timeFact(s.now())
	entry, err := ledger.Admin(link)
	if err != nil {
		return err
	}
	switch link.Action {
	case record.TokenRevoked, record.InviteRevoked, record.HostRevoked, record.TrustRevoked, record.WebhookRevoked:
		return s.chains.QueueWith(ctx, org, entry, a.writes)
	}
	return s.chains.AppendWith(ctx, org, entry, a.writes)
}

func timeFact(t time.Time) record.Text {
	if t.IsZero() {
		return record.Text{}
	}
	return record.Known(stamp(t))
}

func listFact(list []string) record.Fact[[]string] {
	if len(list) == 0 {
		return record.Fact[[]string]{}
	}
	return record.Known(list)
}

func flag(set bool) record.Fact[bool] {
	if !set {
		return record.Fact[bool]{}
	}
	return record.Known(true)
}

func tokenLink(action string, t wire.Token) record.Admin {
	return record.Admin{Action: action, Token: record.Known(record.Token{
		ID: t.ID, Scope: record.Known(string(t.Scope)), Name: record.Known(t.Name), Repos: listFact(t.Repos), ExpiresAt: timeFact(t.ExpiresAt),
	})}
}

func inviteLink(action string, i wire.Invite) record.Admin {
	return record.Admin{Action: action, Invite: record.Known(record.Invite{ID: i.ID, Terms: record.Terms{
		Mode: record.Known(i.Mode), FleetID: record.Known(i.FleetID), Owner: record.Known(i.Owner), Repos: listFact(i.Repos),
		Reusable: flag(i.Ephemeral), ExpiresAt: timeFact(i.ExpiresAt),
	}})}
}

func hostLink(action string, d storedDaemon) record.Admin {
	var earlier []string
	for _, key := range d.EarlierKeys {
		earlier = append(earlier, key.PublicKey)
	}
	return record.Admin{Action: action, Host: record.Known(record.Enrolment{
		DaemonID: d.ID, Name: record.Known(d.Name), PublicKey: d.PublicKey, EarlierKeys: listFact(earlier), InviteID: record.Known(d.InviteID),
		Terms: record.Terms{
			Mode: record.Known(d.Mode), FleetID: record.Known(d.FleetID), Owner: record.Known(d.Owner), Repos: listFact(d.Repos),
			Reusable: flag(d.Ephemeral && d.InviteID != ""), ExpiresAt: timeFact(d.ExpiresAt),
		},
	})}
}
