package stack_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

const attest = "POST /api/v1/attestations"

func (f *function) body(route, token, body string) string {
	f.Helper()
	answer, err := f.invoke(request(route, token, body))
	must(f.T, err)
	return answer.Body
}

func (s *stack) publishedKeys() keyset.Set {
	set, err := keyset.Read(strings.NewReader(s.start("KeysFunction").body("GET "+wire.KeysPath, "", "")))
	must(s.T, err)
	return set
}

// A host is a daemon of the org acme.
type host struct {
	wire.Daemon
	t   *testing.T
	key ed25519.PrivateKey
}

func (f *function) enrol(admin string) host {
	h, b64 := host{t: f.T, key: ed25519.NewKeyFromSeed(make([]byte, 32))}, base64.StdEncoding.EncodeToString
	var invite wire.Invite
	must(f.T, json.Unmarshal([]byte(f.body("POST /api/v1/invites", admin, "{}")), &invite))
	enrol, err := json.Marshal(wire.EnrolRequest{
		Invite: invite.Secret, PublicKey: b64(h.key[32:]), Proof: b64(ed25519.Sign(h.key, wire.EnrolMessage(invite.Secret))),
	})
	must(f.T, err)
	must(f.T, json.Unmarshal([]byte(f.body("POST /api/v1/daemons", "", string(enrol))), &h.Daemon))
	return h
}

// sign returns the attestation of a job that [mergeOf] merges.
func (h host) sign(job string) string {
	var r record.Record
	r.OrgID, r.JobID, r.Execution.DaemonID = "acme", job, record.Known(h.ID)
	r.Delivery.PRURL = record.Known("https://example.com/" + job)
	signed, err := record.Attest(r, h.key)
	must(h.t, err)
	return string(signed)
}

func mergeOf(job string) string {
	return `{"action":"closed","repository":{"id":1},"pull_request":{"number":1,"merged":true,"html_url":"https://example.com/` + job + `"}}`
}
