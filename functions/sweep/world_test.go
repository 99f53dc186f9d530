package sweep_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/functions/api"
	"github.com/countersign/countersign/functions/forge"
	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/ledger/ledgertest"
	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/functions/sweep"
	"github.com/countersign/countersign/functions/table/intercept"
	"github.com/countersign/countersign/functions/table/tabletest"
	"github.com/countersign/countersign/functions/tenant"
	"github.com/countersign/countersign/functions/tenant/vault"
	"github.com/countersign/countersign/functions/views"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// timeout is the sweep function's.
const timeout = 55 * time.Second

var (
	ring  = signer.Ring{Signer: signer.Local([32]byte{1})}
	quiet = slog.New(slog.DiscardHandler)
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A world is the functions' handlers over one table, in virtual time.
type world struct {
	*testing.T
	table *tabletest.Memory
	hook  intercept.Hook
}

// today leaves room for a clock to be behind.
const today = 10 * 365 * 24 * time.Hour

// at runs test with the clock wrong by skew.
func at(t *testing.T, tbl *tabletest.Memory, skew time.Duration, test func(w world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(today + skew)
		test(world{t, tbl, func(ctx context.Context, call *intercept.Call) error { return call.Do(ctx) }})
		time.Sleep(time.Minute) // abandoned appends run out
	})
}

func (w world) with(hook intercept.Hook) world { return world{w.T, w.table, hook} }

func signerDown(ctx context.Context, call *intercept.Call) error {
	if call.Op == intercept.Sign {
		return errors.New("injected failure")
	}
	return call.Do(ctx)
}

// parts returns what a new instance of any function is made of.
func (w world) parts() (*tenant.Store, *tenant.WebhookSecrets, *ledger.Ledger, *forge.Matcher) {
	tbl := intercept.Table(w.table, w.hook)
	chains := ledger.New(tbl, intercept.Ring(ring, w.hook), quiet)
	tenants := tenant.New(tbl, chains)
	return tenants, tenants.WebhookSecrets(vault.Local([vault.KeySize]byte{})), chains, forge.NewMatcher(tbl, chains, quiet)
}

func (w world) sweep() (ledger.Report, error) {
	w.Helper()
	ctx, cancel := context.WithTimeout(w.Context(), timeout)
	defer cancel()
	tenants, _, chains, merges := w.parts()
	report, err := sweep.Run(ctx, chains, merges, tenants, views.New(intercept.Table(w.table, w.hook), chains))
	if ctx.Err() != nil {
		w.Error("the sweep timed out")
	}
	return report, err
}

func (w world) serve(r *http.Request) *httptest.ResponseRecorder {
	tenants, secrets, chains, merges := w.parts()
	handler, answer := api.New(tenants, secrets, chains, merges, views.New(w.table, chains), nil, quiet), httptest.NewRecorder()
	if strings.HasPrefix(r.URL.Path, wire.WebhookPath) {
		handler = api.Webhook(forge.NewReceiver(secrets, merges).Receive, quiet)
	}
	handler.ServeHTTP(answer, r)
	if answer.Code == http.StatusInternalServerError {
		w.Errorf("%s: %s", r.URL, answer.Body)
	}
	return answer
}

func (w world) call(token, method, path string, body []byte) *httptest.ResponseRecorder {
	r := httptest.NewRequestWithContext(w.Context(), method, "/api/v1/"+path, bytes.NewReader(body))
	r.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {wire.JSON}}
	return w.serve(r)
}

func created[T any](w world, token, path string, request any) (v T) {
	w.Helper()
	answer := w.call(token, http.MethodPost, path, must(json.Marshal(request)))
	if answer.Code != http.StatusCreated || json.Unmarshal(answer.Body.Bytes(), &v) != nil {
		w.Fatalf("%s: %d %s", path, answer.Code, answer.Body)
	}
	return v
}

// An org has one host and a webhook.
type org struct {
	name, secret, admin string
	host                wire.Daemon
	key                 ed25519.PrivateKey
}

func (w world) org(name string) org {
	tenants, _, _, _ := w.parts()
	admin := must(tenants.CreateOrg(w.Context(), name)).Secret
	invite := created[wire.Invite](w, admin, "invites", wire.InviteRequest{Mode: record.ModeBYOC, FleetID: "ci"}).Secret
	public, key, _ := ed25519.GenerateKey(nil)
	encode := base64.StdEncoding.EncodeToString
	host := created[wire.Daemon](w, "", "daemons",
		wire.EnrolRequest{Invite: invite, PublicKey: encode(public), Proof: encode(ed25519.Sign(key, wire.EnrolMessage(invite)))})
	return org{name, created[wire.WebhookSecret](w, admin, "webhook-secret", struct{}{}).Secret, admin, host, key}
}

// chain verifies an org's chain, and returns all but its admin links.
func (w world) chain(o org) map[string]ledger.Sealed {
	w.Helper()
	chain := ledgertest.Chain(w, w.table, ring, o.name)
	maps.DeleteFunc(chain, func(id string, _ ledger.Sealed) bool { return strings.HasPrefix(id, "adm_") })
	return chain
}
