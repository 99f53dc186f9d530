package search

import (
	"errors"
	"regexp"
	"strings"
	"sync"

	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// These are compiled on first use, or every hook call would pay for them.
var (
	// pullTab is what a browser adds to a pull request's URL: /files, a query or a fragment.
	pullTab    = lazily(`(/(?:pulls?|merge_requests|pull-requests)/\d+)(?:/|/[a-z][^/]*(?:/[0-9a-f.]+)?/?)?(?:[?#].*)?$`)
	commitPage = lazily(`/commits?/([0-9a-f]{7,64})(?:[/?#.].*)?$`)
	jobPage    = lazily(`(?:#|/api/v1)/jobs/([a-z0-9._-]+)(?:[/?].*)?$`)
)

func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// PullURL returns a pull request's own URL, given that of any of its pages.
func PullURL(url string) string { return pullTab().ReplaceAllString(url, "$1") }

// A name selects the jobs that have one of its terms, or a commit that starts with commit.
type name struct {
	terms  []Term
	commit string
}

// It quotes nothing, since a remote may hold a password.
var errOtherURL = errors.New("that address is not of a job, a pull request, a commit or a repository; search for words instead")

func isAddress(word string) bool {
	user, _, isRemote := strings.Cut(word, "@")
	return strings.Contains(word, "://") || isRemote && user != "" && strings.Contains(word, ":") && record.RepoName(word) != ""
}

// page returns what the page of a job, a pull request or a commit stands for.
func page(url string) (name, bool) {
	if job := jobPage().FindStringSubmatch(url); job != nil {
		return name{terms: []Term{anyCase("job", job[1])}}, true
	}
	if pullTab().MatchString(url) {
		return name{terms: []Term{anyCase("pull", PullURL(url))}}, true
	}
	if commit := commitPage().FindStringSubmatch(url); commit != nil {
		return name{commit: commit[1]}, true
	}
	return name{}, false
}

// addressed returns what a URL or a remote, in lower case, stands for.
func addressed(url string) (name, error) {
	if n, ok := page(url); ok {
		return n, nil
	}
	if _, err := wire.ParseRepo(url); err != nil {
		return name{}, errOtherURL
	}
	// Another forge's pull requests may have any address.
	return name{terms: append(repoTerms(url), anyCase("pull", url))}, nil
}

// named returns what a word, in lower case, might be the name of.
func named(word string) name {
	if n, ok := page("https://" + word); ok {
		return n
	}
	if strings.Contains(word, "/") {
		return name{terms: repoTerms(word)}
	}
	var n name
	if isHex(word) && len(word) >= shortCommit {
		n.commit = word
	}
	// A job called "fix" must not hide the tasks that have that word.
	if record.ValidID(word) && strings.ContainsAny(word, "0123456789-_") {
		n.terms = []Term{anyCase("job", word)}
	}
	return n
}

func isHex(word string) bool { return strings.Trim(word, "0123456789abcdef") == "" }

// repoTerms are those of a repository in any spelling. With no host, it may be on any.
func repoTerms(pasted string) []Term {
	bare := strings.TrimSuffix(strings.TrimRight(pasted, "/"), ".git")
	terms := []Term{anyCase("repo", pasted), anyCase("path", bare)}
	if full, err := wire.ParseRepo(strings.ToLower(pasted)); err == nil {
		terms = append(terms, anyCase("repo", full))
	}
	return terms
}
