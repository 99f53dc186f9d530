package githubtest

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"
)

type object = map[string]any

// An Event is one delivery. Its Body also serves as a workflow's event file.
type Event struct {
	Kind, GUID string
	Body       []byte
	err        error
}

func newEvent(kind string, payload object) Event {
	body, err := json.Marshal(payload, json.Deterministic(true))
	return Event{kind, uuid.NewString(), body, err}
}

// RepoID returns the id that a repository has by default. To rename one, go on giving the id of its first URL.
func RepoID(repoURL string) int64 { return idOf(repoURL) }

// A Pull is a pull request as it stands. Only URL and Head are needed.
type Pull struct {
	URL, Head     string
	Author        string // "author"
	Branch        string // "work-NUMBER"
	Base          string // the branch that it goes into: the default one
	BaseCommit    string
	DefaultBranch string // "main"
	RepoID        int64
	Fork          string // the URL of the repository that has Branch, if that is another
}

// A Review is one of a pull request. Only By is needed. A login that ends in [bot] is a bot's.
type Review struct {
	By          string
	State       string    // "approved"; or "changes_requested", "commented", or "dismissed" with the ID and At of the review
	Association string    // "MEMBER"
	Commit      string    // the pull request's head
	ID          int64     // a new one
	At          time.Time // now
}

// A Merge is that of a pull request. With no Commit, the event has no merge_commit_sha.
type Merge struct {
	By     string // "merger"
	Commit string
	At     time.Time // now
}

// A Push moves a branch of the repository at the URL Repo.
type Push struct {
	Repo, Before, After string
	Forced              bool
	By                  string // "merger"
	Branch              string // the default one
	DefaultBranch       string // "main"
	RepoID              int64
	At                  time.Time // now. GitHub gives whole seconds, so a push that repeats an earlier one needs a later second
}

var lastReviewID atomic.Int64

// NewReviewID returns an id that is greater than any before it.
func NewReviewID() int64 { return 1_000_000 + lastReviewID.Add(1) }

// Opened is the event of its opening.
func (p Pull) Opened() Event { return p.event("pull_request", object{"action": "opened"}, object{}) }

// Synchronized is the event of a push that moved its head from before.
func (p Pull) Synchronized(before string) Event {
	return p.event("pull_request", object{"action": "synchronize", "before": before, "after": p.Head}, object{})
}

// Reviewed is the event of a review or of its dismissal.
func (p Pull) Reviewed(r Review) Event {
	action := "submitted"
	if r.State == "dismissed" {
		action = "dismissed"
	}
	return p.event("pull_request_review", object{"action": action, "review": object{
		"id": cmp.Or(r.ID, NewReviewID()), "state": cmp.Or(r.State, "approved"), "user": user(r.By),
		"author_association": cmp.Or(r.Association, "MEMBER"), "commit_id": cmp.Or(r.Commit, p.Head), "submitted_at": stamp(r.At),
	}}, object{})
}

// Merged is the event of its merge. GitHub sends the [Push] apart.
func (p Pull) Merged(m Merge) Event {
	pull := object{"state": "closed", "merged": true, "merged_at": stamp(m.At), "merged_by": user(cmp.Or(m.By, "merger"))}
	if m.Commit != "" {
		pull["merge_commit_sha"] = m.Commit
	}
	return p.event("pull_request", object{"action": "closed"}, pull)
}

func (p Pull) event(kind string, event, pull object) Event {
	repoURL, tail, _ := strings.Cut(p.URL, "/pull/")
	number, err := strconv.Atoi(strings.TrimSuffix(tail, "/"))
	if err != nil {
		return Event{err: fmt.Errorf("%s is not a pull request's URL", p.URL)}
	}
	repo := repository(repoURL, p.RepoID, p.DefaultBranch)
	headRepo := repo
	if p.Fork != "" {
		headRepo = repository(p.Fork, 0, "")
		headRepo["fork"] = true
	}
	if pull["state"] == nil {
		pull["state"] = "open"
	}
	pull["number"], pull["html_url"], pull["user"] = number, p.URL, user(cmp.Or(p.Author, "author"))
	pull["base"] = object{"ref": cmp.Or(p.Base, p.DefaultBranch, "main"), "sha": p.BaseCommit, "repo": repo}
	pull["head"] = object{"ref": cmp.Or(p.Branch, fmt.Sprint("work-", number)), "sha": p.Head, "repo": headRepo}
	event["number"], event["pull_request"], event["repository"] = number, pull, repo
	return newEvent(kind, event)
}

// Event is the push's event.
func (p Push) Event() Event {
	repo, by := repository(p.Repo, p.RepoID, p.DefaultBranch), cmp.Or(p.By, "merger")
	repo["pushed_at"] = orNow(p.At).Unix() // a number in this event alone
	return newEvent("push", object{
		"ref": "refs/heads/" + cmp.Or(p.Branch, p.DefaultBranch, "main"), "before": p.Before, "after": p.After, "forced": p.Forced,
		"created": strings.Trim(p.Before, "0") == "", "deleted": strings.Trim(p.After, "0") == "",
		"repository": repo, "pusher": object{"name": by}, "sender": user(by),
	})
}

func repository(url string, id int64, defaultBranch string) object {
	_, name, _ := strings.Cut(strings.TrimPrefix(url, "https://"), "/")
	return object{"id": cmp.Or(id, RepoID(url)), "full_name": name, "html_url": url, "default_branch": cmp.Or(defaultBranch, "main")}
}

func user(login string) object {
	kind := "User"
	if strings.HasSuffix(login, "[bot]") {
		kind = "Bot"
	}
	return object{"login": login, "id": idOf(login), "type": kind}
}

func idOf(name string) int64   { return int64(crc32.ChecksumIEEE([]byte(strings.ToLower(name)))) }
func stamp(t time.Time) string { return orNow(t).UTC().Format(time.RFC3339) }

func orNow(t time.Time) time.Time {
	if t.IsZero() {
		return time.Now()
	}
	return t
}
