package search

import (
	"cmp"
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
	pullTab    = lazily(`(/(?:pulls?|merge_requests|pull-requests)/\d+)(?:/|\.diff|\.patch|/[a-z][^/]*(?:/[0-9a-f.]+)?/?)?(?:[?#].*)?$`)
	commitPage = lazily(`/commits?/([0-9a-f]{7,64})(?:[/?#.].*)?$`)
	jobPage    = lazily(`(?:#|/api/v1)/jobs/([a-z0-9._-]+)(?:[/?].*)?$`)
	// onGitHub is the start of an address there, and shortPull and shortCommitOf are how GitHub abbreviates two.
	onGitHub      = lazily(`^(?:https?://)?(?:www\.)?github\.com/`)
	shortPull     = lazily(`^([a-z0-9-]+/[a-z0-9._-]+)#(\d+)$`)
	shortCommitOf = lazily(`^([a-z0-9-]+/[a-z0-9._-]+)@([0-9a-f]{7,64})$`)
	isUUID        = lazily(`^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
	markdownLink  = lazily(`\]\((https?://.*)$`)
)

func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// PullURL returns a pull request's own URL, given that of any of its pages.
func PullURL(url string) string { return pullTab().ReplaceAllString(url, "$1") }

// unwrapped returns a word without the quotes, brackets and stops of the sentence that it was copied from.
func unwrapped(word string) string {
	if link := markdownLink().FindStringSubmatch(word); link != nil {
		word = link[1]
	}
	const quotes = "\"'`“”‘’"
	return cmp.Or(strings.TrimRight(strings.TrimLeft(word, quotes+"<(["), quotes+">)].,;:!?…"), word)
}

// spelledOut returns the URL of the page that a word, in lower case, abbreviates, or else the word.
func spelledOut(word string) string {
	word = shortPull().ReplaceAllString(word, "github.com/$1/pull/$2")
	word = shortCommitOf().ReplaceAllString(word, "github.com/$1/commit/$2")
	url := onGitHub().ReplaceAllString(word, "https://github.com/")
	if host, _, _ := strings.Cut(url, "/"); !strings.Contains(url, "://") && strings.Contains(host, ".") {
		url = "https://" + url
	}
	if _, ok := page(url); ok {
		return url
	}
	return word
}

// A name selects the jobs that have one of its terms, or a commit that starts with commit.
type name struct {
	terms  []Term
	commit string
	// pull is set if the name is a pull request's URL.
	pull string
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
		return name{terms: []Term{anyCase("pull", PullURL(url))}, pull: PullURL(url)}, true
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
	if strings.HasPrefix(word, "dmn_") {
		n.terms = append(n.terms, term("host", word))
	}
	if isUUID().MatchString(word) {
		n.terms = append(n.terms, term("session", word))
	}
	if strings.HasPrefix(word, "gh:") {
		n.terms = append(n.terms, anyCase("owner", word))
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
