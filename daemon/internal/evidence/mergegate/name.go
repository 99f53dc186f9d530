package mergegate

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/shared/record"
)

// ErrNoRepoName says that neither the request, the environment nor a remote names the repository.
var ErrNoRepoName = errors.New("can't tell which repository this is")

// repoName names a repository as records do: by what is given, else by the
// GitHub Actions run, else by the remote. An owner/name lies on GitHub.
func repoName(ctx context.Context, h git.History, given string, getenv func(string) string) (name string, err error) {
	address := cmp.Or(given, getenv("GITHUB_REPOSITORY"))
	first, _, _ := strings.Cut(address, "/")
	_, port, _ := strings.Cut(first, ":")
	_, portErr := strconv.ParseUint(port, 10, 16)
	switch slashes := strings.Count(address, "/"); {
	case address == "":
		address, err = h.Remote(ctx)
		if err != nil {
			return "", err
		}
	case slashes == 1 && !strings.ContainsAny(first, ".:"):
		address = strings.TrimRight(cmp.Or(getenv("GITHUB_SERVER_URL"), "https://github.com"), "/") + "/" + address
	case slashes > 1 && portErr == nil: // HOST:PORT/OWNER/NAME, which git would read as a path on HOST
		address = "https://" + address
	}
	name = record.RepoName(address)
	if name == "" {
		return "", ErrNoRepoName
	}
	return name, nil
}
