package tenant

import (
	"context"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

const (
	kindTrust   = "TRUST#"
	kindTrusted = "TRUSTED#"

	// MaxRepoRules is how many trust rules one repository may have in force. They share an item.
	MaxRepoRules = 50
	maxRepoID    = 1<<53 - 1
)

func trustedKey(org string, repoID int64) table.Key {
	return orgKey(org, kindTrusted, strconv.FormatInt(repoID, 10))
}

// CreateTrust makes a rule for a repository on the host forge, whose jobs issuer vouches for.
// If that very rule is in force, it returns that one.
func (s *Store) CreateTrust(ctx context.Context, org, issuer, forge string, req wire.TrustRequest) (wire.TrustRule, error) {
	if err := checkTrust(req); err != nil {
		return wire.TrustRule{}, err
	}
	rule := wire.TrustRule{
		ID: newID("tru_"), Issuer: issuer, Repo: forge + "/" + req.Repo, RepoID: req.RepoID,
		FleetID: req.FleetID, Workflow: req.Workflow, CreatedAt: s.now(),
	}
	err := s.change(ctx, org, func() (action, error) {
		inForce, err := load[[]wire.TrustRule](ctx, s.table, trustedKey(org, rule.RepoID))
		if err != nil {
			return action{}, err
		}
		same := slices.IndexFunc(inForce.value, func(r wire.TrustRule) bool {
			return r.Issuer == issuer && strings.EqualFold(r.Repo, rule.Repo) && sameWorkflow(r.Workflow, rule.Workflow)
		})
		switch {
		case same >= 0 && inForce.value[same].FleetID == rule.FleetID:
			rule = inForce.value[same]
			return action{}, nil
		case same >= 0:
			return action{}, wire.Problemf(http.StatusConflict, wire.CodeConflict,
				"the rule %s puts that workflow's jobs in fleet %s; revoke it first", inForce.value[same].ID, inForce.value[same].FleetID)
		case len(inForce.value) >= MaxRepoRules:
			return action{}, wire.Problemf(http.StatusConflict, wire.CodeConflict,
				"that repository has %d rules, which is the limit; revoke one with `countersign org trust revoke`", MaxRepoRules)
		}
		inForce.value = append(inForce.value, rule)
		return action{link: trustLink(record.TrustCreated, rule), writes: []table.Write{
			create(orgKey(org, kindTrust, rule.ID), rule), inForce.save(),
		}}, nil
	})
	if err == nil {
		err = s.chains.NoteNames(ctx, org, ledger.Sighting{RepoID: rule.RepoID, Repo: rule.Repo, At: rule.CreatedAt})
	}
	if err != nil {
		return wire.TrustRule{}, err
	}
	return rule, nil
}

// TrustRules returns up to limit of an org's trust rules, oldest first, after the one with that id.
func (s *Store) TrustRules(ctx context.Context, org, after string, limit int) (wire.List[wire.TrustRule], error) {
	return list[wire.TrustRule](ctx, s.table, org, kindTrust, after, limit)
}

// RevokeTrust ends a rule, and with it the tokens and hosts that it let in. Revoking it again changes nothing.
func (s *Store) RevokeTrust(ctx context.Context, org, id string) (wire.TrustRule, error) {
	return revoke(ctx, s, org, orgKey(org, kindTrust, id), "trust-rule", func(r *wire.TrustRule) *time.Time { return &r.RevokedAt },
		func(rule row[wire.TrustRule]) (action, error) {
			inForce, err := load[[]wire.TrustRule](ctx, s.table, trustedKey(org, rule.value.RepoID))
			if err != nil {
				return action{}, err
			}
			inForce.value = slices.DeleteFunc(inForce.value, func(r wire.TrustRule) bool { return r.ID == id })
			return action{link: trustLink(record.TrustRevoked, rule.value), writes: []table.Write{rule.save(), inForce.save()}}, nil
		})
}

// stillTrusted refuses a grant that a trust rule gave, once that rule is revoked.
func (s *Store) stillTrusted(ctx context.Context, grant Grant) error {
	rule, err := load[wire.TrustRule](ctx, s.table, orgKey(grant.Org, kindTrust, grant.TrustID))
	if err != nil || rule.found() && rule.value.RevokedAt.IsZero() {
		return err
	}
	return unauthorized(wire.CodeRevoked,
		"the trust rule %s, which let this job in, was revoked; an admin can make another with `countersign org trust github`", grant.TrustID)
}

// rulesOf returns, by id, the rules that let in any of these daemons.
func (s *Store) rulesOf(ctx context.Context, org string, daemons []storedDaemon) (map[string]row[wire.TrustRule], error) {
	var ids []string
	for _, d := range daemons {
		if d.Job.TrustID != "" {
			ids = append(ids, d.Job.TrustID)
		}
	}
	return loadAll[wire.TrustRule](ctx, s.table, org, kindTrust, ids)
}

func trustLink(action string, r wire.TrustRule) record.Admin {
	return record.Admin{Action: action, Trust: record.Known(record.TrustRule{
		ID: r.ID, Repo: record.Known(r.Repo), RepoID: record.Known(r.RepoID),
		FleetID: record.Known(r.FleetID), Workflow: record.Known(r.Workflow),
	})}
}

var (
	repoForm     = regexp.MustCompile(`^[\w-]{1,39}/[\w.-]{1,100}$`)
	workflowForm = regexp.MustCompile(`^([\w-]+/[\w.-]+)(/\.github/workflows/[^/@\pC]+\.ya?ml@([^\pC\pZ*?]+))$`)
	commitForm   = regexp.MustCompile(`^[0-9a-f]{40}$`)
	namedRefForm = regexp.MustCompile(`^refs/(heads|tags)/.`)
)

func checkTrust(req wire.TrustRequest) error {
	switch {
	case !repoForm.MatchString(req.Repo) || strings.HasSuffix(req.Repo, ".git"):
		return malformed("repo must be OWNER/NAME, such as acme/shop")
	case req.RepoID <= 0 || req.RepoID > maxRepoID:
		return malformed("repo_id must be the number that `gh api repos/%s --jq .id` prints", req.Repo)
	case (req.FleetID == "") != (req.Workflow == ""):
		return malformed("fleet_id and workflow go together: give both to let a workflow's jobs enrol, or neither to let jobs only read")
	case req.Workflow == "":
		return nil
	case !record.ValidID(req.FleetID):
		return malformed("fleet_id must be %s", record.IDRule)
	}
	parts := workflowForm.FindStringSubmatch(req.Workflow)
	if parts == nil || len(req.Workflow) > MaxName {
		return malformed("workflow must be like %s/.github/workflows/agent.yml@refs/heads/main, with no wildcard, in at most %d bytes",
			req.Repo, MaxName)
	}
	owner, _, _ := strings.Cut(req.Repo, "/")
	workflowOwner, _, _ := strings.Cut(parts[1], "/")
	switch ref := parts[3]; {
	case commitForm.MatchString(ref):
		return nil
	case strings.HasPrefix(ref, "refs/pull/") || strings.HasPrefix(ref, "refs/heads/gh-readonly-queue/"):
		return malformed("a pull request writes the workflow at that ref; name a protected branch, such as @refs/heads/main")
	case !namedRefForm.MatchString(ref):
		return malformed("the workflow's ref must be refs/heads/BRANCH, refs/tags/TAG or a whole commit id")
	case !strings.EqualFold(owner, workflowOwner):
		// No claim gives the id of a called workflow's repository.
		return malformed("a workflow of another owner must be named by its commit id, since someone else could take that owner's name")
	}
	return nil
}

// sameWorkflow ignores case in the repository's name, as GitHub does, and not in the path or the ref.
func sameWorkflow(a, b string) bool {
	x, y := workflowForm.FindStringSubmatch(a), workflowForm.FindStringSubmatch(b)
	return a == b || x != nil && y != nil && strings.EqualFold(x[1], y[1]) && x[2] == y[2]
}
