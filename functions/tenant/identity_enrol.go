package tenant

import (
	"context"
	"net/http"
	"slices"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// A storedJob is the CI job that a host is.
type storedJob struct {
	TrustID  string `json:"trust_id"`
	Issuer   string `json:"issuer"`
	Repo     string `json:"repo"`
	RepoID   int64  `json:"repo_id"`
	Workflow string `json:"job_workflow_ref"`
	Ref      string `json:"ref"`
	Actor    string `json:"actor"`
}

func (j storedJob) fact() record.Fact[record.Workflow] {
	if j.TrustID == "" {
		return record.Fact[record.Workflow]{}
	}
	return record.Known(record.Workflow{
		TrustID: j.TrustID, Issuer: record.Known(j.Issuer), Repo: record.Known(j.Repo), RepoID: record.Known(j.RepoID),
		WorkflowRef: record.Known(j.Workflow), Ref: record.Known(j.Ref), Actor: record.Known(j.Actor),
	})
}

// EnrolJob admits a CI job whose workflow a rule names, as an ephemeral host of that rule's fleet and repository.
// The same request again gives the same answer. The same job with a new identity token keeps its daemon.
func (s *Store) EnrolJob(ctx context.Context, issuer Issuer, host string, req wire.IdentityEnrolRequest) (wire.Daemon, error) {
	if err := checkName(req.Name); err != nil {
		return wire.Daemon{}, err
	}
	key, err := keyset.FromBase64(req.PublicKey)
	if err != nil {
		return wire.Daemon{}, malformed("public_key: %v; send the host's 32-byte Ed25519 key in standard base64", err)
	}
	if !proves(req.PublicKey, wire.IdentityEnrolMessage(req.IDToken), req.Proof) {
		return wire.Daemon{}, wire.Problemf(http.StatusBadRequest, wire.CodeBadSignature,
			"proof does not verify under public_key; sign %q followed by id_token, and send it in standard base64", wire.IdentityEnrolMessage(""))
	}
	id, err := identify(ctx, issuer, req.IDToken, Purpose{host, req.OrgID, key.ID})
	if err != nil {
		return wire.Daemon{}, err
	}
	rule, _, err := s.ruleToEnrol(ctx, req.OrgID, id)
	if err != nil {
		return wire.Daemon{}, err
	}

	token := hostToken(req.IDToken, []byte(req.Proof))
	e := enrolment{inviteRef{req.OrgID, rule.ID}, key, req.Name, hashOf(token), newID("dmn_")}
	by := record.Actor{Kind: record.ByWorkflow, ID: record.Known(rule.ID)}
	var daemon storedDaemon
	err = s.As(by).change(ctx, e.Org, func() (a action, err error) {
		daemon, a, err = s.planJobEnrolment(ctx, e, id)
		return a, err
	})
	if err != nil {
		return wire.Daemon{}, err
	}
	daemon.Token = token
	return daemon.Daemon, nil
}

// ruleToEnrol returns the rule that names a job's workflow, and the check that it is still in force.
func (s *Store) ruleToEnrol(ctx context.Context, org string, id Identity) (wire.TrustRule, table.Write, error) {
	inForce, rules, err := s.rulesFor(ctx, org, id)
	if err != nil {
		return wire.TrustRule{}, table.Write{}, err
	}
	i := slices.IndexFunc(rules, func(r wire.TrustRule) bool { return r.Workflow != "" && sameWorkflow(r.Workflow, id.Workflow) })
	if i < 0 {
		return wire.TrustRule{}, table.Write{}, wire.Problemf(http.StatusForbidden, wire.CodeForbidden,
			"this job may read and may not enrol, since no trust rule names its workflow, %.300q; "+
				"`countersign org trust list` shows those that may", id.Workflow)
	}
	return rules[i], table.Write{Op: table.Check, Item: table.Item{Key: inForce.key}, If: inForce.unchanged()}, nil
}

func (s *Store) planJobEnrolment(ctx context.Context, e enrolment, id Identity) (storedDaemon, action, error) {
	rule, inForce, err := s.ruleToEnrol(ctx, e.Org, id)
	if err != nil {
		return storedDaemon{}, action{}, err
	}
	if rule.ID != e.ID {
		return storedDaemon{}, action{}, wire.Problemf(http.StatusConflict, wire.CodeConflict, "the trust rule was replaced just now; try again")
	}
	writes, err := s.spendIdentity(ctx, id, e.tokenHash)
	if err != nil {
		return storedDaemon{}, action{}, err
	}
	repeated := writes == nil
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

	d := &daemon.value
	superseded, err := s.chains.Supersede(ctx, e.Org, d.Link)
	if err != nil {
		return storedDaemon{}, action{}, err
	}
	job := storedJob{rule.ID, id.Issuer, rule.Repo, id.RepoID, id.Workflow, record.Clip(id.Ref, MaxName), record.Clip(id.Actor, MaxName)}
	switch {
	case !daemon.found() && (repeated || owner.found()):
		return storedDaemon{}, action{}, table.ErrBusy // a duplicate's commit, seen in part
	case !daemon.found():
		d.Job, d.Daemon = job, wire.Daemon{
			ID: owner.value.DaemonID, OrgID: e.Org, Name: e.name, PublicKey: e.key.Base64(), EnrolledAt: s.now(),
			Mode: record.Unknown, FleetID: rule.FleetID, Repos: []string{rule.Repo}, Ephemeral: true,
		}
		writes = append(writes, owner.save())
	case !d.RevokedAt.IsZero() || d.PublicKey != e.key.Base64():
		return storedDaemon{}, action{}, wire.Problemf(http.StatusForbidden, wire.CodeRevoked,
			"this key of host %s was revoked or replaced; enrol a new key in an empty KOLO_HOME", d.ID)
	case d.Job != job:
		return storedDaemon{}, action{}, wire.Problemf(http.StatusConflict, wire.CodeConflict,
			"this key is already enrolled as %s, under another rule, ref or actor; enrol a new key in an empty KOLO_HOME", d.ID)
	case d.TokenHash == e.tokenHash:
		return *d, action{}, nil
	case repeated:
		return storedDaemon{}, action{}, errSpent
	default:
		writes = append(writes, table.Write{Op: table.Delete, Item: table.Item{Key: grantKey(d.TokenHash)}})
	}
	d.TokenHash, writes = e.tokenHash, append(writes, inForce)
	if daemon.found() && len(superseded) == 0 && !s.expired(d.ExpiresAt) { // only its token is new
		return *d, action{writes: append(writes, saveDaemon(daemon)...)}, nil
	}
	d.ExpiresAt = s.now().Add(EphemeralLife)
	d.Enrolments++
	return *d, admitting(record.HostEnrolled, daemon, append(writes, superseded...)...), nil
}
