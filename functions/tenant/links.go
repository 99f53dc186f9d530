package tenant

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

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
// The link may have its id already. Writes that change nothing of what the chain says have no link.
type action struct {
	link   record.Admin
	writes []table.Write
}

// commit makes one attempt at an action. A revocation doesn't wait for the signing key.
func (s *Store) commit(ctx context.Context, org string, a action) error {
	m, _, err := s.migrationOf(ctx, org)
	if err != nil {
		return err
	}
	if err := s.linkFirst(ctx, org, m, a); err != nil {
		return err
	}
	link := a.link
	if link.Action == "" {
		return s.table.Commit(ctx, a.writes...)
	}
	by, err := s.actor(ctx, org)
	if err != nil {
		return err
	}
	link.Header = record.Header{Ver: record.VerAdmin, RecordID: cmp.Or(link.RecordID, newLinkID()), OrgID: org}
	link.By, link.At = by, timeFact(s.now())
	entry, err := ledger.Admin(link)
	if err != nil {
		return malformed("that can't be put in the org's chain: %v", err)
	}
	was, err := s.hostBefore(ctx, org, link)
	if err != nil {
		return err
	}
	if link.Action == record.InviteRevoked && !m.value.Ended {
		// A host's migrated revocation that followed this one without knowing of it would lift its doubt.
		a.writes = append(slices.Clip(a.writes), m.save())
		for _, id := range m.value.Waiting {
			entry = entry.After(id)
		}
	}
	switch link.Action {
	case record.TokenRevoked, record.InviteRevoked, record.HostRevoked, record.TrustRevoked, record.WebhookRevoked:
		return s.chains.QueueWith(ctx, org, entry.After(was.Link).After(was.RevokedBy), a.writes)
	case record.HostRekeyed:
		entry = entry.Needing(was.Link)
	}
	if text, _ := json.Marshal(link); secretText.Match(text) {
		return malformed("a name or id here holds a token, invite or webhook secret, which the org's chain would keep for good; leave it out")
	}
	return s.chains.AppendWith(ctx, org, entry.After(was.Link), a.writes)
}

// hostBefore returns the host that a link is about as it is stored, with the links that this one must follow.
// Should that change meanwhile, the action's write of the host fails.
func (s *Store) hostBefore(ctx context.Context, org string, link record.Admin) (storedDaemon, error) {
	host, ok := link.Host.Get()
	if !ok {
		return storedDaemon{}, nil
	}
	daemon, err := load[storedDaemon](ctx, s.table, orgKey(org, kindDaemon, host.DaemonID))
	return daemon.value, err
}

// actor returns who is acting. The grant of an older token lacks its name.
func (s *Store) actor(ctx context.Context, org string) (record.Actor, error) {
	by := s.by
	if id, ok := by.ID.Get(); ok && by.Kind == record.ByToken && !by.Name.IsKnown() {
		token, err := load[storedToken](ctx, s.table, orgKey(org, kindToken, id))
		if err != nil {
			return by, err
		}
		by.Name = record.Known(token.value.Name)
	}
	by.Name = nameFact(by.Name.Or(""))
	return by, nil
}

func newLinkID() string { return newID("adm_") }

// nameFact hides any secret in a name that was stored before such names were refused.
func nameFact(name string) record.Text {
	return record.Known(secretText.ReplaceAllString(name, "[REDACTED]"))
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
		ID: t.ID, Scope: record.Known(string(t.Scope)), Name: nameFact(t.Name), Repos: listFact(t.Repos), ExpiresAt: timeFact(t.ExpiresAt),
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
		DaemonID: d.ID, Name: nameFact(d.Name), PublicKey: d.PublicKey, EarlierKeys: listFact(earlier),
		InviteID: record.Known(d.InviteID), InvitedBy: d.InvitedBy, OlderInvite: flag(d.InviteID != "" && !d.InvitedBy.IsKnown()),
		Workflow: d.Job.fact(),
		Terms: record.Terms{
			Mode: record.Known(d.Mode), FleetID: record.Known(d.FleetID), Owner: record.Known(d.Owner), Repos: listFact(d.Repos),
			Reusable: flag(d.Ephemeral && d.InviteID != ""), ExpiresAt: timeFact(d.ExpiresAt),
		},
	})}
}
