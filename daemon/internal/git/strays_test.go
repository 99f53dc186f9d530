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

func TestIgnoredFilesAreListedWhenTheIndexLosesTheirFolder(t *testing.T) {
	const setup = committed + `mkdir -p out/d; echo out/ >>.gitignore; touch out/d/built; id=$(git rev-parse HEAD:a)
	`
	for name, loss := range map[string]string{
		"to a removal":  `git update-index --add --cacheinfo "100644,$id,out/d/c"`,
		"to a conflict": `printf '100644 %s %d\tout/d/c\n' $id 1 $id 3 | git update-index --index-info`,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, setup+loss)
			r := w.open(".")
			r.ListIgnored(t.Context())()
			w.sh(`rm out/d/built`)
			if touched, err := r.IgnoredTouched(t.Context()); err != nil || !slices.Equal(touched, []string{"out/d/built"}) {
				t.Errorf("the ignored files touched are %q, %v", touched, err)
			}
		})
	}
}
