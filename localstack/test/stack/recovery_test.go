package stack_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/localstack/internal/awstest"
	"github.com/countersign/countersign/shared/wire"
)

func TestOperatorReplacesALostAdminToken(t *testing.T) {
	s := deploy(t)
	if stdout, stderr, code := s.admin("org token acme"); code != 2 || stdout != "" || !strings.Contains(stderr, "no org of that name") {
		t.Fatalf("before the org exists: exit %d: %s\n%s", code, stdout, stderr)
	}
	lost, api := s.createOrg(), s.start("ApiFunction")

	token, stderr, code := s.admin("org token acme")
	if code != 0 || token == lost || strings.Contains(stderr, token) {
		t.Fatalf("exit %d: %s\n%s", code, token, stderr)
	}
	var tokens wire.List[wire.Token]
	must(t, json.Unmarshal([]byte(api.body("GET /api/v1/tokens", token, "")), &tokens))
	if len(tokens.Items) != 2 || tokens.Items[1].Name != "made by the operator" {
		t.Fatalf("the org's admins see %+v", tokens.Items)
	}

	api.body("DELETE /api/v1/tokens/"+tokens.Items[0].ID, token, "")
	if answer, _ := s.start("ApiFunction").invoke(request("GET /api/v1/whoami", lost, "")); answer.StatusCode != 401 {
		t.Errorf("the lost token, once revoked, got %d: %s", answer.StatusCode, answer.Body)
	}
}

func TestRotationRefusesSettingsFromBeforeTheLastOne(t *testing.T) {
	s := deploy(t)
	first, stderr, code := s.admin("key rotate --json")
	if code != 0 {
		t.Fatal(stderr)
	}
	must(t, json.Unmarshal([]byte(first), &s.parameters))
	stack := "KIWI_API_URL=" + s.serveKeys()
	inUse := s.publishedKeys()[0].ID

	s.parameters["SigningKeyArn"], s.parameters["RetiredKeys"] = "", ""
	for url, want := range map[string]string{stack: inUse, stack + "/elsewhere": "answered 404", "KIWI_API_URL=": "KIWI_API_URL is not set"} {
		s.cloud.ResetCalls()
		stdout, stderr, code := s.admin("key rotate", url)
		made := slices.ContainsFunc(s.cloud.Calls(), func(c awstest.Call) bool { return c.Operation == "CreateKey" })
		if code != 2 || stdout != "" || made || !strings.Contains(stderr, want) {
			t.Errorf("with %s: exit %d, made a key: %v: %s\n%s", url, code, made, stdout, stderr)
		}
	}
}
