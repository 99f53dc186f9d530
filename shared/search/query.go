package search

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/countersign/countersign/shared/changes"
	"github.com/countersign/countersign/shared/record"
)

const (
	maxValue = 2048
	maxWords = 32
	// leastCommit is the fewest digits that git takes for a commit.
	leastCommit = 4
)

// Filters are the names of a search's parameters.
var Filters = []string{"q", "outcome", "since", "until", "host", "owner", "repo", "model", "session"}

// A Query selects the jobs that meet all of its conditions.
type Query struct {
	// since is included and until is not. Both are in Unix milliseconds.
	since, until int64
	names        []name
	words        []string
}

// Parse reads the [Filters]. An empty one selects every job.
func Parse(filters map[string]string, now time.Time) (Query, error) {
	for _, filter := range Filters {
		if len(filters[filter]) > maxValue || !utf8.ValidString(filters[filter]) {
			return Query{}, fmt.Errorf("%s must be UTF-8 text of at most %d bytes", filter, maxValue)
		}
	}
	if outcome := filters["outcome"]; outcome != "" && !slices.Contains(record.JobOutcomes, outcome) {
		return Query{}, fmt.Errorf("outcome must be one of %s", strings.Join(record.JobOutcomes, ", "))
	}
	since, until, err := Period(filters, now)
	if err != nil {
		return Query{}, err
	}
	q := Query{since: since.UnixMilli(), until: math.MaxInt64}
	if filters["until"] != "" {
		q.until = until.UnixMilli()
	}
	for _, filter := range []string{"outcome", "host", "model", "session"} {
		if filters[filter] != "" {
			q = q.with(term(filter, filters[filter]))
		}
	}
	if owner := filters["owner"]; owner != "" {
		q = q.with(anyCase("owner", owner), anyCase("owner", "gh:"+owner))
	}
	if repo := filters["repo"]; repo != "" {
		q = q.with(repoTerms(repo)...)
	}
	return q.withText(filters["q"])
}

// Period returns the ends that the filters give, either of which may be left out.
func Period(filters map[string]string, now time.Time) (since, until time.Time, err error) {
	return changes.ParsePeriod(cmp.Or(filters["since"], "0001-01-02"), filters["until"], now)
}

func (q Query) with(anyOf ...Term) Query {
	q.names = append(slices.Clip(q.names), name{terms: anyOf})
	return q
}

func (q Query) withText(text string) (Query, error) {
	all := words(strings.ToLower(text))
	if len(all) > maxWords {
		return Query{}, fmt.Errorf("a search takes at most %d words; leave some out", maxWords)
	}
	for _, word := range all {
		word = spelledOut(unwrapped(word))
		n, err := addressed(word)
		switch {
		case isAddress(word) && err == nil:
			q.names = append(q.names, n)
		case isAddress(word) && len(all) == 1:
			return Query{}, err
		default:
			q.words = append(q.words, word)
		}
	}
	return q, nil
}

// Pull returns the first pull request that the query names, or "".
func (q Query) Pull() string {
	for _, n := range q.names {
		if n.pull != "" {
			return n.pull
		}
	}
	return ""
}

// Judged lets the pull request of a verdict also select the jobs and tests that it names.
// A session's turn ends before its work is committed, so nothing else ties it to one.
func (q Query) Judged(v *record.Verdict) Query {
	q.names = slices.Clone(q.names)
	for i, n := range q.names {
		if n.pull == "" || !record.SameName(n.pull, v.PRURL.Or("")) {
			continue
		}
		q.names[i].terms = slices.Clone(n.terms)
		for _, job := range slices.Concat(v.Jobs.Or(nil), v.Tests.Or(nil)) {
			q.names[i].terms = append(q.names[i].terms, anyCase("job", job))
		}
	}
	return q
}

// Within keeps only the jobs of a host, unless that is "", and of some repositories, unless there are none.
func (q Query) Within(host string, repos []string) Query {
	if host != "" {
		q = q.with(term("host", host))
	}
	var terms []Term
	for _, repo := range repos {
		terms = append(terms, anyCase("repo", repo))
	}
	if len(terms) > 0 {
		q = q.with(terms...)
	}
	return q
}

// Everything selects every job.
func Everything() Query { return Query{since: math.MinInt64, until: math.MaxInt64} }

// SpellsOneOf reports whether pasted is a spelling of one of those repositories.
func SpellsOneOf(repos []string, pasted string) bool {
	return slices.ContainsFunc(repos, func(repo string) bool {
		_, path, _ := strings.Cut(repo, "/")
		e := Entry{Terms: []Term{anyCase("repo", repo), anyCase("path", path)}}
		return slices.ContainsFunc(repoTerms(pasted), e.has)
	})
}

// AsName takes the query's one word for a job's id, a commit or a repository, if it could be one. An index can answer that.
// It also returns the query for that name alone.
func (q Query) AsName() (whole, alone Query, ok bool) {
	if len(q.words) != 1 {
		return q, q, false
	}
	n := named(q.words[0])
	q.words, q.names = nil, append(slices.Clip(q.names), n)
	alone = Everything()
	alone.names = []name{n}
	return q, alone, len(n.terms) > 0 || n.commit != ""
}

// Needs returns lists of terms. A job that matches has a term of each list.
func (q Query) Needs() [][]Term {
	needs := make([][]Term, len(q.names))
	for i, n := range q.names {
		needs[i] = slices.Clone(n.terms)
		if n.commit != "" {
			needs[i] = append(needs[i], term("commit", n.commit[:shortCommit]))
		}
	}
	return needs
}

// Overlaps reports whether the period has any moment from first to last, in Unix milliseconds.
func (q Query) Overlaps(first, last int64) bool { return last >= q.since && first < q.until }

// Matcher returns the test of whether the query selects a job.
func (q Query) Matcher() func(*Entry) bool {
	asNames := make([]name, len(q.words))
	for i, word := range q.words {
		asNames[i] = named(word)
		if isHex(word) && len(word) >= leastCommit {
			asNames[i].commit = word
		}
	}
	return func(e *Entry) bool {
		for i, word := range q.words {
			if !strings.Contains(e.Text, word) && !asNames[i].selects(e) {
				return false
			}
		}
		return q.Overlaps(e.At, e.At) && !slices.ContainsFunc(q.names, func(n name) bool { return !n.selects(e) })
	}
}

func (n name) selects(e *Entry) bool {
	return slices.ContainsFunc(n.terms, e.has) || n.commit != "" && e.hasCommit(n.commit)
}
