package client

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// A Collection is one of the lists that an org administers.
type Collection string

// The collections.
const (
	Tokens  Collection = "/api/v1/tokens"
	Invites Collection = "/api/v1/invites"
	Daemons Collection = "/api/v1/daemons"
	// CurrentHosts is Daemons without the ephemeral ones that have expired.
	CurrentHosts Collection = "/api/v1/hosts"
)

const webhookSecretPath = "/api/v1/webhook-secret"

// Whoami returns the org and scope of the client's token.
func (c *Client) Whoami(ctx context.Context) (wire.Caller, error) {
	return call(ctx, c, get("/api/v1/whoami"), nil, func(who wire.Caller) bool { return record.ValidID(who.OrgID) })
}

// Enrol spends an invite on key, and returns the daemon with its token.
func (c *Client) Enrol(ctx context.Context, invite, name string, key ed25519.PrivateKey) (wire.Daemon, error) {
	in := wire.EnrolRequest{
		Invite: invite, Name: name,
		PublicKey: base64.StdEncoding.EncodeToString(key.Public().(ed25519.PublicKey)),
		Proof:     base64.StdEncoding.EncodeToString(ed25519.Sign(key, wire.EnrolMessage(invite))),
	}
	return call(ctx, c, request{method: http.MethodPost, path: string(Daemons), secret: invite}, in, func(d wire.Daemon) bool {
		return d.PublicKey == in.PublicKey && d.Token != "" && record.ValidID(d.ID) && record.ValidID(d.OrgID)
	})
}

// ReplaceKey moves the client's host from its key old to next. It is safe to repeat.
func (c *Client) ReplaceKey(ctx context.Context, host wire.Daemon, old, next ed25519.PrivateKey) (wire.Daemon, error) {
	b64 := base64.StdEncoding.EncodeToString
	in := wire.HostKeyRequest{PublicKey: b64(next.Public().(ed25519.PublicKey))}
	message := wire.HostKeyMessage(host.OrgID, host.ID, host.PublicKey, in.PublicKey)
	in.Proof, in.OldProof = b64(ed25519.Sign(next, message)), b64(ed25519.Sign(old, message))
	return call(ctx, c, request{method: http.MethodPost, path: "/api/v1/host-key"}, in, func(d wire.Daemon) bool {
		return d.ID == host.ID && d.PublicKey == in.PublicKey
	})
}

// CreateToken makes a token, and returns it with its secret.
func (c *Client) CreateToken(ctx context.Context, in wire.TokenRequest) (wire.Token, error) {
	return call(ctx, c, create(Tokens), in, func(t wire.Token) bool { return t.Secret != "" })
}

// CreateInvite makes an invite, and returns it with its secret.
func (c *Client) CreateInvite(ctx context.Context, in wire.InviteRequest) (wire.Invite, error) {
	return call(ctx, c, create(Invites), in, func(i wire.Invite) bool { return i.Secret != "" })
}

// RotateWebhookSecret gives the org a new webhook secret, and returns it.
func (c *Client) RotateWebhookSecret(ctx context.Context) (wire.WebhookSecret, error) {
	return call(ctx, c, create(webhookSecretPath), nil, func(s wire.WebhookSecret) bool { return s.Secret != "" && record.ValidID(s.OrgID) })
}

// RevokeWebhookSecrets ends all of the org's webhook secrets at once.
func (c *Client) RevokeWebhookSecrets(ctx context.Context) error {
	return c.delete(ctx, webhookSecretPath)
}

func create(in Collection) request {
	return request{method: http.MethodPost, path: string(in), once: true}
}

// List returns a whole collection, whose items are of type T.
func List[T any](ctx context.Context, c *Client, of Collection) ([]T, error) {
	items := []T{}
	first := fmt.Sprintf("%s?limit=%d", of, wire.MaxLimit)
	for path, after := first, ""; ; path = first + "&after=" + url.QueryEscape(after) {
		page, err := call(ctx, c, get(path), nil, func(l wire.List[T]) bool {
			return l.Items != nil && (l.Next == nil || *l.Next != after)
		})
		if err != nil {
			return nil, err
		}
		items = append(items, page.Items...)
		if page.Next == nil {
			return items, nil
		}
		after = *page.Next
	}
}

// Revoke revokes one member of a collection.
func (c *Client) Revoke(ctx context.Context, in Collection, id string) error {
	return c.delete(ctx, string(in)+"/"+url.PathEscape(id))
}

// RevokeTo revokes a host or an invite, and returns the extent that now holds. An older control plane gives none.
// The zero extent asks for the default.
func (c *Client) RevokeTo(ctx context.Context, in Collection, id string, extent wire.Revocation) (*wire.Revocation, error) {
	path := string(in) + "/" + url.PathEscape(id)
	if extent.Retired {
		path += "?retired=true"
	} else if extent.FromSeq > 0 {
		path += fmt.Sprintf("?from_seq=%d", extent.FromSeq)
	}
	type revoked struct {
		At         time.Time        `json:"revoked_at"`
		Revocation *wire.Revocation `json:"revocation"`
	}
	answer, err := call(ctx, c, request{method: http.MethodDelete, path: path}, nil, func(r revoked) bool { return !r.At.IsZero() })
	return answer.Revocation, err
}

func (c *Client) delete(ctx context.Context, path string) error {
	resp, err := c.do(ctx, request{method: http.MethodDelete, path: path})
	if err == nil && resp.status != http.StatusNoContent && resp.mediaType() != wire.JSON {
		return c.foreign(resp)
	}
	return err
}
