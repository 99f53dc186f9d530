package wire

import (
	"strings"
	"testing"
)

// A pasted repository or owner gives a name that stands for itself, so that pasting it back limits a token to the same.
func FuzzPasted(f *testing.F) {
	for _, seed := range []string{"https://u:p@Git.example:443/acme/shop.git/", "git@github.com:acme/shop.git", " @Dev ", "gh:dev"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, pasted string) {
		for _, parse := range []func(string) (string, error){ParseRepo, ParseOwner} {
			name, err := parse(pasted)
			if err != nil || strings.HasSuffix(name, ".git") { // which, pasted, is a clone address
				continue
			}
			if again, err := parse(name); err != nil || again != name {
				t.Errorf("%q became %q, and then %q, %v", pasted, name, again, err)
			}
		}
	})
}
