package stack_test

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/verify"
	"github.com/countersign/countersign/shared/wire"
)

func TestRotatingTwiceNamesOneKey(t *testing.T) {
	s := deploy(t)
	pinned := s.publishedKeys()
	var arns []string
	for range 2 {
		stdout, stderr, code := s.admin("key rotate --json")
		var printed map[string]string
		if code != 0 || json.Unmarshal([]byte(stdout), &printed) != nil {
			t.Fatal(stdout, stderr)
		}
		arns = append(arns, printed["SigningKeyArn"])
	}
	if arns[0] != arns[1] {
		t.Errorf("one key named both of %v", arns)
	}
	for _, step := range []struct {
		args    string
		follows bool
	}{{"key rotate", true}, {"key rotate", true}, {"key rotate --no-statement", false}, {"key rotate", false}} {
		stdout, stderr, code := s.admin(step.args + " --json")
		if code != 0 {
			t.Fatal(stderr)
		}
		must(t, json.Unmarshal([]byte(stdout), &s.parameters))
		if keys := s.publishedKeys(); pinned.Follow(keys).Has(keys[0]) != step.follows || keys[0].Retired || !keys[1].Retired {
			t.Errorf("after %s: %+v", step.args, keys)
		}
	}
}

func TestOldProofsVerifyAfterRotation(t *testing.T) {
	s := deploy(t)
	admin, api := s.createOrg(), s.start("ApiFunction")
	host := api.enrol(admin)
	first := api.body(attest, host.Token, host.sign("first"))
	bundle, checkpoint := api.body("GET /api/v1/jobs/first/bundle", admin, ""), api.body("GET /api/v1/checkpoint", admin, "")
	oldKey := s.publishedKeys()[0]

	stdout, stderr, code := s.admin("key rotate --json")
	if code != 0 {
		t.Fatal(stderr)
	}
	must(t, json.Unmarshal([]byte(stdout), &s.parameters))

	_, err := s.start("ApiFunction", "KIWI_VER_RETIRED_KEYS=").invoke(request(attest, host.Token, host.sign("second")))
	if err == nil || !strings.Contains(err.Error(), oldKey.ID) {
		t.Errorf("with the old key dropped: %v, want a refusal that names %s", err, oldKey.ID)
	}

	api = s.start("ApiFunction")
	api.body(attest, host.Token, host.sign("second"))
	var page wire.Page
	must(t, json.Unmarshal([]byte(api.body("GET /api/v1/records", admin, "")), &page))
	chain, keys := "", s.publishedKeys()
	for _, text := range page.Records {
		chain += string(text) + "\n"
	}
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
		if strings.HasPrefix(name, "the old") {
			if _, err := verify.Stream(strings.NewReader(test.file), options); verify.RuleOf(err) != verify.RuleRetiredKey {
				t.Errorf("%s, which a thief of the old key could have made: %v", name, err)
			}
			options.AllowRetiredKey = true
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
