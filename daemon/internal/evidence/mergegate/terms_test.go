package mergegate

import (
	"strings"
	"testing"

	"github.com/countersign/countersign/daemon/internal/redact"
	"github.com/countersign/countersign/shared/record"
)

func facts(r *record.Record) map[string]*record.Text {
	return map[string]*record.Text{
		"tree":        &r.Subject.HeadTree,
		"repo":        &r.Subject.Repo,
		"guard":       &r.Verification.TestCmd,
		"outcome":     &r.Verification.FinalOutcome,
		"dir":         &r.Verification.Dir,
		"checkout":    &r.Verification.Checkout,
		"observed-by": &r.Execution.ObservedBy,
		"sandbox":     &r.Execution.Sandbox.Runtime,
		"integrity":   &r.Execution.Host.Integrity,
		"fleet":       &r.Execution.FleetID,
		"mode":        &r.Execution.Mode,
		"policy-hash": &r.Execution.Host.PolicyHash,
	}
}

func TestConditions(t *testing.T) {
	type list = []string
	const unknown = record.Unknown
	for _, c := range []struct {
		condition  string
		change     func(*Terms)
		met, unmet list
	}{
		{"tree", nil, list{"abc"}, list{"abd", "ab", unknown}},
		{"repo", nil, list{repo, strings.ToUpper(repo)}, list{repo + "2", "other.example/acme/shop", "git.example/acme/\u017fhop", unknown}},
		{"guard", nil, list{"go test ./..."}, list{"go test ./... ", "GO TEST ./...", "true", unknown}},
		{"guard", func(t *Terms) { t.Guard = "login " + redact.Marker }, nil, list{"login " + redact.Marker}},
		{"guard", func(t *Terms) { t.Guard = "make a…" }, nil, list{"make a…"}},
		{"guard", func(t *Terms) { t.Guard = unknown }, nil, list{unknown}},
		{"outcome", nil, list{"pass"}, list{"fail", unknown}},
		{"dir", nil, list{"."}, list{"sub", unknown}},
		{"dir", func(t *Terms) { t.Dir = "sub" }, list{"sub"}, list{".", "sub/a", unknown}},
		{"checkout", nil, list{"clean"}, list{record.CheckoutWorkTree, unknown}},
		{"checkout", func(t *Terms) { t.AllowWorkTree = true }, list{"clean", record.CheckoutWorkTree}, list{"other", unknown}},
		{"observed-by", nil, list{"run"}, list{"attest", unknown}},
		{"observed-by", func(t *Terms) { t.AllowAttest = true }, list{"run", "attest"}, list{"other", unknown}},
		{"sandbox", nil, list{record.RuntimeNamespaces}, list{record.RuntimeNone, "docker", unknown}},
		{"sandbox", func(t *Terms) { t.AllowNoSandbox = true }, list{record.RuntimeNone, "docker", unknown}, nil},
		{"integrity", nil, list{"ok"}, list{"warn", "unconfigured", "failed", unknown}},
		{"integrity", func(t *Terms) { t.AllowIntegrity = list{"warn"} }, list{"ok", "warn"}, list{"unconfigured", "failed", unknown}},
		{"fleet", nil, list{"any", unknown}, nil},
		{"fleet", func(t *Terms) { t.Fleets = list{"a", "b"} }, list{"a", "b"}, list{"c", unknown}},
		{"mode", nil, list{"byoc", "managed", unknown}, nil},
		{"mode", func(t *Terms) { t.Modes = list{"managed"} }, list{"managed"}, list{"byoc", unknown}},
		{"policy-hash", nil, list{"any", unknown}, nil},
		{"policy-hash", func(t *Terms) { t.PolicyHashes = list{"a", "b"} }, list{"a", "b"}, list{"c", unknown}},
	} {
		terms := terms
		if c.change != nil {
			c.change(&terms)
		}
		for want, values := range map[string]list{"": c.met, c.condition: c.unmet} {
			for _, value := range values {
				r := passingJob("j", "abc")
				fact := known(value)
				if value == unknown {
					fact = record.Text{}
				}
				*facts(&r)[c.condition] = fact
				if got := conditions(terms.unmet(&r, "abc")); got != want {
					t.Errorf("%s is %q under %+v: it fails %q, want %q", c.condition, value, terms, got, want)
				}
			}
		}
	}
}

func TestDetailIsShortAndHoldsNoSecret(t *testing.T) {
	r := passingJob("j", "abc")
	r.Verification.TestCmd = known("TOKEN=hunter2hunter2 make " + strings.Repeat("x", 5000))
	unmet := terms.unmet(&r, "abc")
	if len(unmet) != 1 || len(unmet[0].Detail) > 400 || strings.Contains(unmet[0].Detail, "hunter2") {
		t.Errorf("got %v", unmet)
	}
}
