package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/state"
)

// auditAdmin logs a change that was asked of the control plane, and returns that
// call's error or else the log's. A machine with no KOLO_HOME is not given one.
func auditAdmin(action string, detail map[string]any, callErr error) error {
	h, err := state.Locate()
	if err != nil {
		return callErr
	}
	if _, err := os.Stat(h.Dir); errors.Is(err, fs.ErrNotExist) {
		return callErr
	}
	outcome := audit.OK
	if callErr != nil {
		outcome, detail["error"] = audit.Failed, callErr.Error()
		if client.TurnedAway(callErr) {
			outcome = audit.Denied
		}
	}
	if _, err := audit.Open(h.Audit()).Append(audit.ByOperator(action, outcome, detail)); err != nil && callErr == nil {
		return fmt.Errorf("%s went through, but this host %w", action, err)
	}
	return callErr
}

// auditGrant is auditAdmin for a new token or invite, which is taken back if it can't be logged.
func auditGrant(ctx context.Context, api *client.Client, in client.Collection, id, action string, detail map[string]any, callErr error) error {
	if callErr != nil {
		return auditAdmin(action, detail, callErr)
	}
	detail["id"] = id
	err := auditAdmin(action, detail, nil)
	if err == nil {
		return nil
	}
	if kept := api.Revoke(ctx, in, id); kept != nil {
		return fmt.Errorf("%w\nIts secret is withheld, but %s could not be revoked: %v", err, id, kept)
	}
	return fmt.Errorf("%w\nSo %s is revoked again", err, id)
}

// auditEnrolment logs an attempt to make or change this host's enrolment.
func auditEnrolment(action string, e *state.Enrolment, callErr error) error {
	detail := map[string]any{}
	if callErr == nil {
		var pinned []string
		for _, key := range e.Keys {
			pinned = append(pinned, key.ID)
		}
		detail = map[string]any{"org_id": e.OrgID, "daemon_id": e.ID, "api_url": e.APIURL, "pinned": pinned}
	}
	return auditAdmin(action, detail, callErr)
}
