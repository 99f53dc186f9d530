package verify

import (
	"errors"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
)

// readAdmin decodes an admin link. It passes over members that a later version may have added.
func (c *checked) readAdmin(doc canon.Object) *Failure {
	link := &record.Admin{}
	if err := json.Unmarshal(doc.Bytes(), link); err != nil {
		return c.fail(RuleFormat, "a member has the wrong type: %.300v", err)
	}
	err := link.CheckSubject()
	host, hasHost := link.Host.Get()
	invite, hasInvite := link.Invite.Get()
	switch {
	case errors.Is(err, record.ErrUnknownAction):
		return c.fail(RuleVersion, "%v, and it might be a revocation; it needs a newer verifier", err)
	case err != nil:
		return c.fail(RuleFormat, "%v", err)
	case hasHost && (host.DaemonID == "" || host.PublicKey == ""):
		return c.fail(RuleFormat, "its host has no daemon_id or no public_key")
	case hasInvite && invite.ID == "":
		return c.fail(RuleFormat, "its invite has no id")
	}
	c.admin = link
	return nil
}

// is reports whether the record is an admin link of that action.
func (c *checked) is(action string) bool { return c.admin != nil && c.admin.Action == action }

// linkedHost returns the subject of a host.* link.
func (c *checked) linkedHost() (record.Enrolment, bool) {
	if !c.is(record.HostEnrolled) && !c.is(record.HostRekeyed) && !c.is(record.HostRevoked) {
		return record.Enrolment{}, false
	}
	return c.admin.Host.Get()
}

// revokedInvite returns the id of the invite whose hosts the link revokes.
func (c *checked) revokedInvite() (string, bool) {
	if !c.is(record.InviteRevoked) || !c.admin.Revocation.IsKnown() {
		return "", false
	}
	invite, ok := c.admin.Invite.Get()
	return invite.ID, ok
}

func keysOf(host record.Enrolment) []string {
	return append([]string{host.PublicKey}, host.EarlierKeys.Or(nil)...)
}

// A signer is what a host's record says of its host.
type signer struct {
	id, key            string
	fleet, mode, owner record.Text
}

func readSigner(doc canon.Object) *signer {
	execution := doc.Object("execution")
	text := func(name string) string {
		value, _ := execution.Text(name)
		return value
	}
	return &signer{
		id: text("daemon_id"), key: text("daemon_pubkey"),
		fleet: record.Known(text("fleet_id")), mode: record.Known(text("mode")), owner: record.Known(text("owner")),
	}
}

// Why a host's record is not enrolled. Each ends the sentence "It is not an enrolled host's:".
const (
	noEnrolment = "no earlier link enrols its host"
	otherKey    = "its host was never given the key that signed it"
	otherFleet  = "its fleet or mode is not the one that its host was enrolled with"
	otherOwner  = "it names another owner than its host's enrolment does"
	otherRepo   = "its host is limited to other repositories"
)

// outside returns how a host's record breaks the terms of its enrolment, or "".
func (c *checked) outside(terms record.Terms) string {
	switch s := c.signer; {
	case s.fleet != terms.FleetID || s.mode != terms.Mode:
		return otherFleet
	case s.owner.IsKnown() && s.owner != terms.Owner:
		return otherOwner
	}
	repos := terms.Repos.Or(nil)
	if len(repos) == 0 || c.ver == record.VerAnchor {
		return ""
	}
	name, _ := c.doc.Object("subject").Text("repo")
	if c.ver == record.VerVerdict {
		name, _ = c.doc.Text("repo")
	}
	for _, repo := range repos {
		if record.SameName(repo, name) {
			return ""
		}
	}
	return otherRepo
}

func (c *checked) notEnrolled(why string) *Failure {
	return c.fail(RuleNotEnrolled, "it is not an enrolled host's: %s. The control plane sealed what it should have refused", why)
}
