package mergegate

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/countersign/countersign/shared/record"
)

// RepoName names a repository as records do: by what is given, else by the
// GitHub Actions run, else by the remote. An owner/name lies on GitHub.
func (h History) RepoName(ctx context.Context, given string, getenv func(string) string) (name string, err error) {
	address := cmp.Or(given, getenv("GITHUB_REPOSITORY"))
	first, _, _ := strings.Cut(address, "/")
	_, port, _ := strings.Cut(first, ":")
	_, portErr := strconv.ParseUint(port, 10, 16)
	switch slashes := strings.Count(address, "/"); {
	case address == "":
		if address, err = h.remote(ctx); err != nil {
			return "", err
		}
	case slashes == 1 && !strings.ContainsAny(first, ".:"):
		address = strings.TrimRight(cmp.Or(getenv("GITHUB_SERVER_URL"), "https://github.com"), "/") + "/" + address
	case slashes > 1 && portErr == nil: // HOST:PORT/OWNER/NAME, which git would read as a path on HOST
		address = "https://" + address
	}
	if name = record.RepoName(address); name == "" {
		return "", errors.New("can't tell which repository this is; give --repo HOST/OWNER/NAME")
	}
	return name, nil
}

// remote returns the URL of origin, or of the only remote, or "".
func (h History) remote(ctx context.Context) (string, error) {
	out, err := h.line(ctx, "remote")
	name := "origin"
	if names := strings.Fields(out); len(names) == 1 {
		name = names[0]
	}
	if err == nil {
		out, err = h.line(ctx, "config", "--get-all", "remote."+name+".url")
	}
	if saidNo(err) {
		return "", nil
	}
	first, _, _ := strings.Cut(out, "\n")
	return first, err
}
