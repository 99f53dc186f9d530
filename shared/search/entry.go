// Package search says which jobs a search selects. The control plane indexes by it, and the CLI holds the answer to it.
package search

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/countersign/countersign/shared/record"
)

// These bound an entry, whatever its record holds.
const (
	MaxText   = 1500
	maxModels = 16
	maxFiles  = 5
)

// shortCommit is how many digits of a commit are indexed. Git abbreviates to no fewer by default.
const shortCommit = 7

// A Term is the hash of one fact by which a job is found.
type Term uint64

func term(kind, value string) Term {
	sum := sha256.Sum256([]byte(kind + ":" + value))
	return Term(binary.BigEndian.Uint64(sum[:]))
}

// Plain returns a name as filters compare it.
func Plain(name string) string { return strings.ToLower(strings.TrimRight(name, "/")) }

func anyCase(kind, value string) Term { return term(kind, Plain(value)) }

// An Entry is what a search needs of a job. The jobs view stores it, so a change to it needs a new version of that view.
type Entry struct {
	// At is when the job was sealed, in Unix milliseconds.
	At      int64    `json:"at"`
	Terms   []Term   `json:"terms"`
	Commits []string `json:"commits,omitempty"`
	// Text holds the job's distinct words, in lower case.
	Text string `json:"text"`
}

// EntryOf returns a sealed job's entry. A fact that the record lacks is found by the word "unknown".
func EntryOf(r *record.Record) Entry {
	sealed, _ := time.Parse(time.RFC3339, r.SealedAt)
	e := Entry{At: sealed.UnixMilli(), Text: textOf(r)}
	repo := r.Subject.Repo.String()
	e.add(anyCase("job", r.JobID), anyCase("repo", repo), term("host", r.Execution.DaemonID.String()))
	e.add(anyCase("owner", r.Execution.Owner.String()))
	if _, path, found := strings.Cut(repo, "/"); found {
		e.add(anyCase("path", path))
	}
	if session, known := r.Execution.Session.Get(); known {
		e.add(term("session", session.ID.String()))
	}
	result := r.Result()
	for _, outcome := range record.JobOutcomes {
		if result.Is(outcome) {
			e.add(term("outcome", outcome))
		}
	}
	workers, known := r.Execution.Workers.Get()
	if !known {
		e.add(term("model", record.Unknown))
	}
	most := len(e.Terms) + maxModels
	for _, worker := range workers {
		if len(e.Terms) < most {
			e.add(term("model", worker.ActorModel.String()))
		}
	}
	e.link(r.Delivery.PRURL, r.Subject.HeadCommit)
	return e
}

// Merged lets the job be found by the pull request and the commits of one of its merges.
func (e *Entry) Merged(m *record.Merge) { e.link(m.PRURL, m.MergeCommit, m.MergedHead) }

func (e *Entry) link(pull record.Text, commits ...record.Text) {
	if url, known := pull.Get(); known {
		e.add(anyCase("pull", PullURL(url)))
	}
	for _, commit := range commits {
		if id := commit.String(); record.IsObjectID(id) && !slices.Contains(e.Commits, id) {
			e.Commits = append(e.Commits, id)
			e.add(term("commit", id[:shortCommit]))
		}
	}
}

func (e *Entry) add(terms ...Term) {
	for _, t := range terms {
		if !slices.Contains(e.Terms, t) {
			e.Terms = append(e.Terms, t)
		}
	}
}

func (e *Entry) has(t Term) bool { return slices.Contains(e.Terms, t) }

func (e *Entry) hasCommit(prefix string) bool {
	return slices.ContainsFunc(e.Commits, func(id string) bool { return strings.HasPrefix(id, prefix) })
}

func textOf(r *record.Record) string {
	parts := []string{r.JobID, r.Subject.Repo.Or(""), r.Subject.Ref.Or(""), r.Execution.Agent.Or(record.Agent{}).Name.Or("")}
	if r.Intent.Task.IsKnown() && !r.Intent.HasTaskDigest() {
		parts = append(parts, r.Intent.Task.String())
	} else { // lists then name the job by its files
		files := r.Subject.FilesTouched.Or(nil)
		parts = append(parts, files[:min(len(files), maxFiles)]...)
	}
	var text strings.Builder
	seen := map[string]bool{}
	for _, word := range words(strings.ToLower(strings.Join(parts, " "))) {
		if !seen[word] && text.Len() <= MaxText {
			text.WriteString(word + " ")
			seen[word] = true
		}
	}
	return record.Shorten(text.String(), MaxText)
}

func words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) || r == '\uFEFF' })
}
