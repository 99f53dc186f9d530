package git_test

import (
	"slices"
	"testing"
)

func TestIgnoreRulesOutsideASparseCheckoutHold(t *testing.T) {
	const setup = committed + `mkdir sub/d; touch sub/d/c; printf '!kept.log\n*.key\n' >sub/.gitignore; git add -A; git commit -qm rules
		git sparse-checkout set --no-cone /.gitignore /sub/d/; test ! -e sub/.gitignore`
	w := newWorld(t, setup)
	r := w.open(".")
	r.ListIgnored(t.Context())()
	w.sh(`touch sub/d/kept.log sub/d/private.key`)
	w.snapshot(r, "sub/d/kept.log")
	if touched, err := r.IgnoredTouched(t.Context()); err != nil || !slices.Equal(touched, []string{"sub/d/private.key"}) {
		t.Errorf("the ignored files touched are %q, %v", touched, err)
	}
}
