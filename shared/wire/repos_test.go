package wire

import (
	"strings"
	"testing"
)

func TestParseRepo(t *testing.T) {
	for want, spellings := range map[string][]string{
		"github.com/acme/shop": {
			"acme/shop", "acme/shop.git", "acme/shop/", "github.com/acme/shop", "\uFEFF GitHub.com/acme/shop/\r\n", "git@github.com:acme/shop.git",
			"https://www.github.com/acme/shop", "https://me:secret@github.com/acme/shop.git", "ssh://git@ssh.github.com:443/acme/shop",
			"https://github.com/acme/shop/pull/12/files?w=1", "https://github.com/acme/shop#readme",
		},
		"gitlab.com/acme/web/shop": {"https://gitlab.com/acme/web/shop/-/merge_requests/1", "git@gitlab.com:acme/web/shop.git"},
		"git.example.com/shop":     {"git.example.com:shop.git"},
		"": {
			"", "unknown", "shop", "acme/*", "github.com/acme", "acme/a,acme/b", ".", "../shop", "/srv/shop", "~/shop", "file:///srv/shop",
			"acme/sh\x1bop", "acme/\xff", "box:shop", "example.com/a/../b", "acme/" + strings.Repeat("a", 256),
		},
	} {
		for _, pasted := range spellings {
			got, err := ParseRepo(pasted)
			again, _ := ParseRepo(got)
			if got != want || again != want || (err != nil) != (want == "") {
				t.Errorf("%q gave %q and then %q (%v), want %q", pasted, got, again, err, want)
			}
		}
	}
}

func TestParseOwner(t *testing.T) {
	for want, spellings := range map[string][]string{
		"gh:Ana":          {"gh:Ana", "@Ana", " GH:Ana\r\n", "https://github.com/Ana/", "github:Ana"},
		"ana@example.com": {"ana@example.com"},
		"":                {"", " ", "unknown", "gh:", "gh:a b", "@acme/team", "a\nb", "a\u202Eb", TokenPrefix + "0", strings.Repeat("a", 257)},
	} {
		for _, pasted := range spellings {
			if got, err := ParseOwner(pasted); got != want || (err != nil) != (want == "") {
				t.Errorf("%q gave %q (%v), want %q", pasted, got, err, want)
			}
		}
	}
}
