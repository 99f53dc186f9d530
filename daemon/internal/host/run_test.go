package host

import (
	"testing"

	"github.com/countersign/countersign/daemon/internal/state"
)

func TestAGivenSubmitterOutranksGitHubsEvenIfUnknown(t *testing.T) {
	t.Setenv("GITHUB_ACTIONS", "true")
	t.Setenv("GITHUB_ACTOR", "bob")
	t.Setenv("GITHUB_TRIGGERING_ACTOR", "bob")
	h := &Host{Home: state.Home{Dir: t.TempDir()}}
	for given, want := range map[string]string{"": "gh:bob", "ann": "ann", "unknown": "unknown"} {
		spec, err := h.complete(RunRequest{SubmittedBy: given})
		if got := spec.Intent.SubmittedBy.String(); err != nil || got != want {
			t.Errorf("given %q: got %q, %v", given, got, err)
		}
	}
}
