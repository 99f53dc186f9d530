package stack_test

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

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
