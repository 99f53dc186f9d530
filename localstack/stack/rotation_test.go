package stack_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
	"github.com/countersign/countersign/shared/wire"
)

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

func TestOldProofsVerifyAfterRotation(t *testing.T) {
	s := deploy(t)
	admin, api := s.createOrg(), s.start("ApiFunction")
	key, b64 := ed25519.NewKeyFromSeed(make([]byte, 32)), base64.StdEncoding.EncodeToString
	var (
		invite wire.Invite
		host   wire.Daemon
	)
	must(t, json.Unmarshal([]byte(api.body("POST /api/v1/invites", admin, "{}")), &invite))
	enrol, err := json.Marshal(wire.EnrolRequest{Invite: invite.Secret, PublicKey: b64(key[32:]), Proof: b64(ed25519.Sign(key, wire.EnrolMessage(invite.Secret)))})
	must(t, err)
	must(t, json.Unmarshal([]byte(api.body("POST /api/v1/daemons", "", string(enrol))), &host))
	attestation := func(job string) string {
		var r record.Record
		r.OrgID, r.JobID, r.Execution.DaemonID = "acme", job, record.Known(host.ID)
		signed, err := record.Attest(r, key)
		must(t, err)
		return string(signed)
	}
	const attest = "POST /api/v1/attestations"
	first := api.body(attest, host.Token, attestation("first"))
	bundle, checkpoint := api.body("GET /api/v1/jobs/first/bundle", admin, ""), api.body("GET /api/v1/checkpoint", admin, "")
	oldKey := s.publishedKeys()[0]

	stdout, stderr, code := s.admin("key rotate --json")
	if code != 0 {
		t.Fatal(stderr)
	}
	must(t, json.Unmarshal([]byte(stdout), &s.parameters))

	_, err = s.start("ApiFunction", "KIWI_VER_RETIRED_KEYS=").invoke(request(attest, host.Token, attestation("second")))
	if err == nil || !strings.Contains(err.Error(), oldKey.ID) {
		t.Errorf("with the old key dropped: %v, want a refusal that names %s", err, oldKey.ID)
	}

	api = s.start("ApiFunction")
	chain, keys := first+"\n"+api.body(attest, host.Token, attestation("second")), s.publishedKeys()
	for name, test := range map[string]struct{ file, checkpoint string }{
		"the old record":                  {file: first},
		"the old bundle":                  {file: bundle},
		"a new bundle of the old job":     {file: api.body("GET /api/v1/jobs/first/bundle", admin, "")},
		"the chain to its old checkpoint": {chain, checkpoint},
		"the chain to its new checkpoint": {chain, api.body("GET /api/v1/checkpoint", admin, "")},
	} {
		options := verify.Options{Keys: keys, Org: "acme"}
		if test.checkpoint != "" {
			options.Checkpoint = []byte(test.checkpoint)
		}
		if _, err := verify.Stream(strings.NewReader(test.file), options); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		options.Keys = keys[:1]
		if _, err := verify.Stream(strings.NewReader(test.file), options); verify.RuleOf(err) != verify.RuleUnknownKey {
			t.Errorf("%s, under the new key alone: %v", name, err)
		}
	}
}
