package git

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/countersign/countersign/shared/record"
)

func TestARemoteIsNamedWithoutThisHostsAliases(t *testing.T) {
	home := t.TempDir()
	ssh, ran := filepath.Join(home, ".ssh"), filepath.Join(home, "ran")
	if err := errors.Join(
		os.MkdirAll(filepath.Join(ssh, "more"), 0o700),
		syscall.Mkfifo(filepath.Join(ssh, "more", "a-pipe"), 0o600),
		os.WriteFile(filepath.Join(ssh, "more", "saved"), []byte("\ufeffHost\tincluded\r\n\tHOSTNAME = \"gitlab.com\""), 0o600),
		os.WriteFile(filepath.Join(ssh, "loop"), []byte("Include loop loop\n"), 0o600),
		os.WriteFile(filepath.Join(ssh, "config"), []byte(`Include ~/.ssh/more/*
Match exec "touch `+ran+`"
  HostName wrong.example
Host github-work Work.GitHub.com # two accounts
  HostName github.com
Host github.com
  HostName ssh.github.com
Match originalhost matched,other
  HostName git.example.com
Host git.example.com-*
  HostName git.example.com
Host git.example.com
  HostName bastion.example.com
Host short
  HostName %h.example.com
Host tunnel
  HostName 127.0.0.1
Host looping
  Include loop
`), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	rules := []string{
		"url.https://github.com/.insteadof\ngh:", "url.git@github-work:acme/.insteadof\ngh:work/",
		"url.https://mirror.example/.insteadof\nhttps://gitlab.com/", "url./srv/git/.insteadof\nhttps://codeberg.org/",
		"url.https://github.com/.insteadof\nhttps://old.example/", "url.https://wrong.example/.pushinsteadof\ngh:acme/",
	}
	for url, want := range map[string]string{
		"git@github-work:acme/app.git":              "github.com/acme/app",
		"ssh://git@Work.GitHub.com:22/acme/app":     "github.com/acme/app",
		"git@github.com:acme/app":                   "github.com/acme/app",
		"ssh://git@ssh.github.com:443/acme/app.git": "github.com/acme/app",
		"gh:acme/app":                   "github.com/acme/app",
		"gh:work/app":                   "github.com/acme/app",
		"https://old.example/acme/app":  "github.com/acme/app",
		"included:acme/app":             "gitlab.com/acme/app",
		"matched:acme/app":              "git.example.com/acme/app",
		"git.example.com-work:acme/app": "git.example.com/acme/app",
		"short:acme/app":                "short.example.com/acme/app",

		"git@git.example.com:acme/app":  "git.example.com/acme/app",
		"https://gitlab.com/acme/app":   "gitlab.com/acme/app",
		"https://codeberg.org/acme/app": "codeberg.org/acme/app",
		"https://github-work/acme/app":  "github-work/acme/app",
		"tunnel:acme/app":               "tunnel/acme/app",
		"looping:acme/app":              "looping/acme/app",
		"/srv/git/app":                  "",
	} {
		if got := record.RepoName(findRemote(append([]string{"remote.origin.url\n" + url}, rules...), home).url); got != want {
			t.Errorf("%s: got %q, want %q", url, got, want)
		}
	}
	if exists(ran) {
		t.Error("Match exec was run")
	}
}
