package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/redact"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/wire"
)

// An Admin changes an org with the user's admin token, and logs each change on the host.
type Admin struct {
	API  *client.Client
	host *Host
}

// Admin returns the org's admin, or why there is none.
func (h *Host) Admin() (*Admin, error) {
	api, err := h.AsUser("an admin")
	return &Admin{api, h}, err
}

// CreateInvite makes an invite.
func (a *Admin) CreateInvite(ctx context.Context, req wire.InviteRequest) (wire.Invite, error) {
	invite, err := a.API.CreateInvite(ctx, req)
	return invite, a.logGrant(ctx, client.Invites, invite.ID, "org.invite.create", map[string]any{"request": req}, err)
}

// CreateToken makes a token.
func (a *Admin) CreateToken(ctx context.Context, req wire.TokenRequest) (wire.Token, error) {
	token, err := a.API.CreateToken(ctx, req)
	return token, a.logGrant(ctx, client.Tokens, token.ID, "org.token.create", map[string]any{"scope": req.Scope, "name": req.Name}, err)
}

// Revoke revokes the member of a collection with an id. noun is what it is.
func (a *Admin) Revoke(ctx context.Context, in client.Collection, noun, id string) error {
	return a.log("org."+noun+".revoke", map[string]any{"id": id}, a.API.Revoke(ctx, in, id))
}

// RevokeTo revokes a host or an invite, and returns which records that puts in doubt.
func (a *Admin) RevokeTo(ctx context.Context, in client.Collection, noun, id string, extent wire.Revocation) (*wire.Revocation, error) {
	done, err := a.API.RevokeTo(ctx, in, id, extent)
	detail := map[string]any{"id": id}
	if done != nil {
		detail["revocation"] = done
	}
	return done, a.log("org."+noun+".revoke", detail, err)
}

// RevokeWebhookSecrets ends all of the org's webhook secrets at once.
func (a *Admin) RevokeWebhookSecrets(ctx context.Context) error {
	return a.log("org.webhook-secret.revoke", map[string]any{}, a.API.RevokeWebhookSecrets(ctx))
}

// RotateWebhookSecret makes a webhook secret. One that can't be logged must not be shown.
func (a *Admin) RotateWebhookSecret(ctx context.Context) (wire.WebhookSecret, error) {
	made, callErr := a.API.RotateWebhookSecret(ctx)
	switch err := a.log("org.webhook-secret.create", map[string]any{}, callErr); {
	case err == nil || callErr != nil:
		return made, err
	case made.PreviousExpiresAt.IsZero():
		return made, fmt.Errorf("%w\nThe new secret is withheld: mend the log and run this again", err)
	default:
		return made, fmt.Errorf("%w\nThe new secret is withheld, and the old one stops working at %s: "+
			"mend the log and run this again before then", err, made.PreviousExpiresAt.UTC().Format(time.RFC3339))
	}
}

// logGrant logs a new token or invite, and takes it back if it can't.
func (a *Admin) logGrant(ctx context.Context, in client.Collection, id, action string, detail map[string]any, callErr error) error {
	if callErr == nil {
		detail["id"] = id
	}
	err := a.log(action, detail, callErr)
	if err == nil || callErr != nil {
		return err
	}
	if kept := a.API.Revoke(ctx, in, id); kept != nil {
		return fmt.Errorf("%w\nIts secret is withheld, but %s could not be revoked: %v", err, id, kept)
	}
	return fmt.Errorf("%w\nSo %s is revoked again", err, id)
}

func (a *Admin) log(action string, detail map[string]any, callErr error) error {
	detail["api_url"] = a.API.URL()
	return a.host.logAdmin(action, detail, callErr)
}

// logAdmin logs a change that was asked of the control plane, and returns that
// call's error or else the log's. A machine with no KOLO_HOME is not given one.
func (h *Host) logAdmin(action string, detail map[string]any, callErr error) error {
	if _, err := os.Stat(h.Home.Dir); errors.Is(err, fs.ErrNotExist) {
		return callErr
	}
	outcome := audit.OK
	if callErr != nil {
		outcome, detail["error"] = audit.Failed, callErr.Error()
		if client.TurnedAway(callErr) {
			outcome = audit.Denied
		}
	}
	if _, err := h.AuditLog().Append(audit.ByOperator(action, outcome, detail)); err != nil && callErr == nil {
		return fmt.Errorf("%s went through, but this host %w", action, err)
	}
	return callErr
}

// logEnrolment logs an attempt to make or change this host's enrolment.
func (h *Host) logEnrolment(action string, e *state.Enrolment, callErr error) error {
	detail := map[string]any{}
	if callErr == nil {
		var pinned []string
		for _, key := range e.Keys {
			pinned = append(pinned, key.ID)
		}
		detail = map[string]any{"org_id": e.OrgID, "daemon_id": e.ID, "api_url": e.APIURL, "pinned": pinned}
	}
	return h.logAdmin(action, detail, callErr)
}

// AuditLog returns the host's audit log.
func (h *Host) AuditLog() *audit.Log { return audit.Open(h.Home.Audit()) }

// IsSecret reports whether a word starts as our tokens and invites do, so that it isn't taken for an id.
func IsSecret(word string) bool {
	return slices.ContainsFunc(redact.OwnPrefixes(), func(prefix string) bool { return strings.HasPrefix(word, prefix) })
}
