package wire

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/countersign/countersign/shared/record"
)

// maxRepoName keeps a grant small, since every request reads one.
const maxRepoName = 256

// RepoNames answers GET /api/v1/repo-names with the other names under which a repository's jobs may be recorded.
type RepoNames struct {
	// Earlier are those that it has had, and that no other repository is known to have had.
	Earlier []string `json:"earlier"`
	// Forks are where its recent pull requests came from, newest first.
	Forks []string `json:"forks"`
}

// Covers reports whether a host or a token that is limited to repos may deal with the repository of that name.
// With no repos it is not limited. A limit never covers a record that names no repository.
func Covers(repos []string, name string) bool {
	return len(repos) == 0 || slices.ContainsFunc(repos, func(repo string) bool { return record.SameName(repo, name) })
}

// SameRepos reports whether two limits from [ParseRepos] are the same, order and case aside.
func SameRepos(a, b []string) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(repo string) bool { return !Covers(b, repo) })
}

// ListRepos words a limit for a message.
func ListRepos(repos []string) string {
	const most = 5
	switch {
	case len(repos) == 0:
		return "any repository"
	case len(repos) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(repos[:most], ", "), len(repos)-most)
	}
	return strings.Join(repos, ", ")
}

// ParseRepos is [ParseRepo] for each of a limit's repositories. It drops repeats.
func ParseRepos(pasted []string) (repos []string, err error) {
	if len(pasted) > record.MaxRepos {
		return nil, fmt.Errorf("%d repositories are over the limit of %d", len(pasted), record.MaxRepos)
	}
	for _, text := range pasted {
		name, err := ParseRepo(text)
		if err != nil {
			return nil, err
		}
		if len(repos) == 0 || !Covers(repos, name) {
			repos = append(repos, name)
		}
	}
	return repos, nil
}

// It quotes nothing, since a remote may hold a password.
var errNoRepo = errors.New("give each repository as host/owner/name, as its clone address, or as owner/name for one on github.com; " +
	"a pattern or a folder is no repository")

// ParseRepo returns the name that records give a repository, from that name, a clone address,
// the address of one of its pages, or GitHub's owner/name.
func ParseRepo(pasted string) (string, error) {
	pasted = strings.TrimSpace(strings.TrimPrefix(pasted, "\uFEFF"))
	if isShort(strings.TrimRight(pasted, "/")) {
		pasted = "github.com/" + pasted
	}
	name, _, _ := strings.Cut(record.RepoName(pasted), "/-/") // GitLab's pages
	parts := strings.Split(name, "/")
	if parts[0] == "github.com" || parts[0] == "www.github.com" {
		if len(parts) < 3 {
			return "", errNoRepo
		}
		name = "github.com/" + parts[1] + "/" + strings.TrimSuffix(parts[2], ".git")
	}
	odd := func(r rune) bool {
		return !unicode.IsPrint(r) || r == utf8.RuneError || strings.ContainsRune(`*,@"'<>`, r)
	}
	noPart := func(part string) bool {
		return part == "." || part == ".." || strings.TrimSpace(part) != part || part == ""
	}
	if len(name) > maxRepoName || isShort(name) || strings.ContainsFunc(name, odd) || slices.ContainsFunc(strings.Split(name, "/"), noPart) {
		return "", errNoRepo
	}
	return name, nil
}

// isShort reports whether text is owner/name. An owner on GitHub has no dot, and a host has one.
func isShort(text string) bool {
	owner, _, _ := strings.Cut(text, "/")
	return strings.Count(text, "/") == 1 && owner != "" && !strings.ContainsAny(owner, ".:@~")
}
