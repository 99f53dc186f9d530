package git

import (
	"cmp"
	"context"
	"strings"
)

// Remote returns the URL that names the repository, chosen as [Repo.Remote] is, or "".
func (h History) Remote(ctx context.Context) (string, error) {
	g := h.git()
	branch, err := g.branch(ctx)
	if err != nil {
		return "", err
	}
	config, err := g.list(ctx, "config", "--list", "-z")
	return chooseRemote(parseConfig(config), branch), err
}

// chooseRemote returns the URL of origin, else of the branch's remote, else of the only one.
func chooseRemote(config map[string]string, branch string) string {
	var urls []string
	for key, value := range config {
		if isRemoteURL(key) {
			urls = append(urls, value)
		}
	}
	url := cmp.Or(config["remote.origin.url"], config["remote."+config["branch."+branch+".remote"]+".url"])
	if url == "" && len(urls) == 1 {
		return urls[0]
	}
	return url
}

func isRemoteURL(key string) bool {
	return strings.HasPrefix(key, "remote.") && strings.HasSuffix(key, ".url")
}
