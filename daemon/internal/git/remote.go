package git

import (
	"context"
	"net"
	"slices"
	"strings"

	"github.com/countersign/countersign/shared/record"
)

// publicForges are hosts that are never a mirror of another, or the way to one.
var publicForges = []string{"github.com", "gitlab.com", "bitbucket.org", "codeberg.org"}

// A remote is the one that names a repository. Its URLs may hold credentials.
type remote struct {
	name string
	// written is its URL in the settings, and url the same without this host's aliases.
	written, url string
}

// Remote returns the URL that names the repository, as [Repo.Remote] does, or "".
func (h History) Remote(ctx context.Context) (string, error) {
	r, err := h.remote(ctx)
	return r.url, err
}

// Alias returns the name by which this clone's remote is written, if that stands for repo. Records of an earlier release have it.
func (h History) Alias(ctx context.Context, repo string) (string, error) {
	r, err := h.remote(ctx)
	if !record.SameName(record.RepoName(r.url), repo) {
		return "", err
	}
	return record.RepoName(r.written), err
}

func (h History) remote(ctx context.Context) (remote, error) {
	g := h.git()
	config, err := g.list(ctx, "config", "--list", "-z")
	return findRemote(config, g.getenv("HOME")), err
}

// findRemote takes the items of `git config --list -z`.
func findRemote(config []string, userHome string) remote {
	r := chooseRemote(config)
	fetched := insteadOf(config, r.written)
	r.url = r.written
	for _, url := range []string{fetched, throughSSH(fetched, userHome)} {
		if standsFor(hostOf(r.url), hostOf(url)) {
			r.url = url
		}
	}
	return r
}

// chooseRemote never looks at HEAD, since a job and the gate may be on different branches.
// Its last choice is the first in the settings, which is the one that was cloned.
func chooseRemote(config []string) remote {
	values := parseConfig(config)
	names := []string{"origin", values["checkout.defaultremote"], values["branch.main.remote"], values["branch.master.remote"]}
	for _, item := range config {
		if key, _, _ := strings.Cut(item, "\n"); isRemoteURL(key) {
			names = append(names, strings.TrimSuffix(strings.TrimPrefix(key, "remote."), ".url"))
		}
	}
	for _, name := range names {
		if url := values["remote."+name+".url"]; url != "" {
			return remote{name: name, written: url}
		}
	}
	return remote{}
}

func isRemoteURL(key string) bool {
	return strings.HasPrefix(key, "remote.") && strings.HasSuffix(key, ".url")
}

// insteadOf rewrites a URL as git does: by the first of the longest prefixes.
func insteadOf(config []string, url string) string {
	rewritten, longest := url, 0
	for _, item := range config {
		key, prefix, _ := strings.Cut(item, "\n")
		key, inSection := strings.CutPrefix(key, "url.")
		base, isRule := strings.CutSuffix(key, ".insteadof")
		if inSection && isRule && len(prefix) > longest && strings.HasPrefix(url, prefix) {
			rewritten, longest = base+url[len(prefix):], len(prefix)
		}
	}
	return rewritten
}

func hostOf(url string) string {
	host, _, _ := strings.Cut(record.RepoName(url), "/")
	return host
}

// standsFor reports whether a host is an alias of the one that it leads to. Otherwise that is
// only this machine's way there, such as a mirror or a tunnel, by which nobody else knows the repository.
func standsFor(written, reached string) bool {
	switch {
	case reached == "" || reached == "localhost" || net.ParseIP(strings.Trim(reached, "[]")) != nil:
		return false
	case !strings.Contains(written, "."), slices.Contains(publicForges, reached):
		return true
	}
	// Such as git.example.com-work. A name in front could be a real host's, behind its domain's server.
	return written == reached || strings.HasPrefix(written, reached+"-") || strings.HasPrefix(written, reached+"_")
}
