package stack_test

import (
	"strings"
	"testing"
)

func TestAnOrgsTokenNeedsTheSigningKey(t *testing.T) {
	s := deploy(t)
	if _, stderr, code := s.admin("org create acme", "KIWI_VER_KMS_KEY_ID="); code != 2 || !strings.Contains(stderr, "AdminEnvironment") {
		t.Errorf("with no key: exit %d: %s", code, stderr)
	}
	s.cloud.FailKMS(true)
	if _, stderr, code := s.admin("org create acme"); code != 2 || !strings.Contains(stderr, "kms:GetPublicKey") {
		t.Errorf("with KMS down: exit %d: %s", code, stderr)
	}
	s.cloud.FailKMS(false)
	s.createOrg()
}

// An org's origin is fixed with its first link, which countersign-admin seals.
func TestANewOrgTakesTheStacksOrigin(t *testing.T) {
	s := deploy(t)
	s.parameters["Origin"] = "example.com/countersign"
	admin := s.createOrg()
	if note := s.start("ApiFunction").body("GET /api/v1/checkpoint", admin, ""); !strings.HasPrefix(note, "example.com/countersign/acme\n") {
		t.Errorf("the checkpoint is %q", note)
	}
}
