package tenant

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// A Grant is what a token may do.
type Grant struct {
	Org   string     `json:"org_id"`
	Scope wire.Scope `json:"scope"`
	// TokenID names a read or admin token.
	TokenID   string    `json:"token_id,omitzero"`
	TokenName string    `json:"token_name,omitzero"`
	RevokedAt time.Time `json:"revoked_at,omitzero"`
	// Repos, unless empty, are the only repositories whose records a read token reads.
	Repos []string `json:"repos,omitempty"`
	// RepoID, for a CI job, is the id of the first of Repos.
	RepoID int64 `json:"repo_id,omitzero"`
	// ExpiresAt, unless zero, ends a read or admin token.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// TrustID is the rule that let in a CI job. The grant ends with it.
	TrustID string `json:"trust_id,omitzero"`
	// Daemon is an attest token's enrolment, written in the same commit as the daemon.
	Daemon wire.Daemon `json:"daemon,omitzero"`
	// Link is that host's newest enrolment or key change, which its records must follow in the chain.
	Link string `json:"link,omitzero"`
}

// Actor names the grant's holder, for the link of what they do.
func (g Grant) Actor() record.Actor {
	if g.Scope == wire.ScopeAttest {
		return record.Actor{Kind: record.ByHost, ID: record.Known(g.Daemon.ID), Name: record.Known(g.Daemon.Name)}
	}
	return record.Actor{Kind: record.ByToken, ID: record.Known(g.TokenID), Name: record.Known(g.TokenName)}
}

// Authenticate returns a token's grant. It reads the table each time, so a
// revocation holds from the next request.
func (s *Store) Authenticate(ctx context.Context, token string) (Grant, error) {
	if strings.HasPrefix(token, wire.InvitePrefix) {
		return Grant{}, unauthorized(wire.CodeUnauthenticated, "that is an invite, not a token; give it to `countersign enroll`")
	}
	if !strings.HasPrefix(token, wire.TokenPrefix) {
		return Grant{}, unauthorized(wire.CodeUnauthenticated, "that is not a token: tokens start with %s; check KIWI_TOKEN", wire.TokenPrefix)
	}
	stored, err := load[Grant](ctx, s.table, grantKey(hashOf(token)))
	switch grant := stored.value; {
	case err != nil:
		return Grant{}, err
	case !stored.found():
		return Grant{}, unauthorized(wire.CodeUnauthenticated,
			"this control plane doesn't know that token; check that it was copied whole, and that KIWI_API_URL is the one that issued it")
	case !grant.RevokedAt.IsZero() && grant.Scope == wire.ScopeAttest:
		return Grant{}, hostRevoked(grant.RevokedAt)
	case !grant.RevokedAt.IsZero():
		return Grant{}, unauthorized(wire.CodeRevoked,
			"this token was revoked at %s; an admin can make another with `countersign org token create`", stamp(grant.RevokedAt))
	case s.expired(grant.ExpiresAt) && grant.TrustID != "":
		return Grant{}, unauthorized(wire.CodeExpired, "this job's token expired at %s; exchange a new identity token", stamp(grant.ExpiresAt))
	case s.expired(grant.ExpiresAt):
		return Grant{}, unauthorized(wire.CodeExpired,
			"this token expired at %s; an admin can make another with `countersign org token create --scope %s`, to put in KIWI_TOKEN",
			stamp(grant.ExpiresAt), grant.Scope)
	case s.expired(grant.Daemon.ExpiresAt):
		return Grant{}, unauthorized(wire.CodeExpired,
			"this ephemeral host expired at %s; enrol it again with `countersign enroll`", stamp(grant.Daemon.ExpiresAt))
	case grant.TrustID != "":
		if err := s.stillTrusted(ctx, grant); err != nil {
			return Grant{}, err
		}
		return s.unlessUninvited(ctx, grant)
	case unlinked(stored.tag):
		if err := s.linkHolder(ctx, grant); err != nil {
			return Grant{}, err
		}
		if grant.Scope != wire.ScopeAttest {
			return grant, nil
		}
		// That may have queued the host's enrolment, which its records must follow.
		linked, err := load[Grant](ctx, s.table, stored.key)
		if err != nil {
			return Grant{}, err
		}
		if linked.found() {
			grant.Link, grant.Daemon = linked.value.Link, linked.value.Daemon
		}
		return s.unlessUninvited(ctx, grant)
	default:
		return s.unlessUninvited(ctx, grant)
	}
}

const startAfresh = "to use the machine again, enrol it with a new invite and a new key, in an empty KOLO_HOME"

func hostRevoked(at time.Time) error {
	return unauthorized(wire.CodeRevoked, "this host was revoked at %s; %s", stamp(at), startAfresh)
}

func (s *Store) expired(at time.Time) bool { return !at.IsZero() && !s.Now().Before(at) }

func stamp(t time.Time) string { return t.Format(time.RFC3339) }

func unauthorized(code wire.Code, format string, args ...any) error {
	return wire.Problemf(http.StatusUnauthorized, code, format, args...)
}
