package record

import "testing"

func TestRepoName(t *testing.T) {
	for want, remotes := range map[string][]string{
		"github.com/a/b": {
			"github.com/a/b", "git@github.com:a/b.git", "ssh://git@GitHub.com:22/a/b.git/",
			"https://u:p@ss/word@github.com/a/b", "https://github.com/a/b.git?token=x",
		},
		"": {"", "/srv/git/b", "../b", "file:///srv/b", `C:\b`, "https://github.com/a/b?token=x@y/z", "ext::ssh -i key host b"},
	} {
		for _, remote := range remotes {
			if got := RepoName(remote); got != want {
				t.Errorf("RepoName(%q) = %q, want %q", remote, got, want)
			}
		}
	}
}

func TestSameNameFoldsOnlyASCII(t *testing.T) {
	if !SameName("GitHub.com/Acme/Kit/", "github.com/acme/kit") || SameName("github.com/acme/\u212Ait", "github.com/acme/kit") {
		t.Error("the case of ASCII letters and a last slash must not count, and all else must")
	}
}

func TestShortenStaysWithinItsLimit(t *testing.T) {
	for text, want := range map[string]string{"abcdef": "abcdef", "abcdefg": "abc…", "ééééé": "é…"} {
		if got := Shorten(text, 6); got != want {
			t.Errorf("Shorten(%q, 6) = %q, want %q", text, got, want)
		}
	}
}
