package stack_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/localstack/internal/awstest"
	"github.com/countersign/countersign/shared/keyset"
)

func TestOrgCreate(t *testing.T) {
	s := deploy(t)
	// The first write lands although its answer is lost: the token must not be lost with it.
	fault := make(chan awstest.Fault, 1)
	fault <- awstest.Applied
	close(fault)
	s.cloud.Intercept(func(c awstest.Call) awstest.Fault {
		if c.Operation == "TransactWriteItems" {
			return <-fault
		}
		return awstest.None
	})
	stdout, stderr, code := s.admin("org create acme --json")
	var created map[string]string
	if code != 0 || json.Unmarshal([]byte(stdout), &created) != nil || strings.Contains(stderr, created["token"]) {
		t.Fatalf("exit %d: %s\n%s", code, stdout, stderr)
	}
	if stdout, stderr, code := s.admin("org create acme"); code != 1 || stdout != "" || !strings.Contains(stderr, "already exists") {
		t.Errorf("again: exit %d: %s\n%s", code, stdout, stderr)
	}
	answer, err := s.start("ApiFunction").invoke(request("GET /api/v1/whoami", created["token"], ""))
	if err != nil || !strings.Contains(answer.Body, `{"org_id":"acme","scope":"admin"}`) {
		t.Errorf("whoami: %s, %v", answer.Body, err)
	}
}

func TestAdminRefusals(t *testing.T) {
	s := deploy(t)
	s.cloud.FailKMS(true)
	for _, test := range []struct{ args, env, want string }{
		{"", "", "--help"},
		{"org creat acme", "", "unknown command"},
		{"org create", "", "give one name"},
		{"org create a/b", "", "an org's name must be"},
		{"org create acme", "KIWI_TABLE=", "KIWI_TABLE is not set"},
		{"org create acme", "KIWI_TABLE=missing", "DynamoDB table missing"},
		{"org create acme", "AWS_REGION=", "set AWS_REGION"},
		{"key rotate", "KIWI_VER_KMS_KEY_ID=", "would be lost"},
		{"key rotate", "KIWI_VER_RETIRED_KEYS=x", "entry 1"},
		{"key rotate", "", "no key was made"},
	} {
		stdout, stderr, code := s.admin(test.args, strings.Fields(test.env)...)
		if code != 2 || stdout != "" || !strings.Contains(stderr, test.want) {
			t.Errorf("%+v: exit %d: %s\n%s", test, code, stdout, stderr)
		}
	}
	if slices.ContainsFunc(s.cloud.Calls(), func(c awstest.Call) bool { return c.Operation == "CreateKey" }) {
		t.Error("a refused rotation asked for a key")
	}
}

func TestRotationKeepsEveryKey(t *testing.T) {
	s := deploy(t)
	before := s.publishedKeys()
	for _, args := range []string{"key rotate", "key rotate --json"} {
		stdout, stderr, code := s.admin(args)
		if code != 0 {
			t.Fatal(stderr)
		}
		if strings.HasSuffix(args, "--json") {
			must(t, json.Unmarshal([]byte(stdout), &s.parameters))
		} else {
			for pair := range strings.FieldsSeq(stdout) {
				name, value, _ := strings.Cut(pair, "=")
				s.parameters[name] = value
			}
		}
		for name, value := range s.parameters {
			allowed := s.template.at("Parameters." + name + ".AllowedPattern").Value
			if allowed == "" || !regexp.MustCompile(allowed).MatchString(value) {
				t.Errorf("the template doesn't take %s=%s", name, value)
			}
		}
		after := s.publishedKeys()
		if !slices.EqualFunc(after[1:], before, func(a, b keyset.Key) bool { return a.ID == b.ID }) {
			t.Fatalf("%s: the key set went from %v to %v", args, before, after)
		}
		before = after
	}
}
