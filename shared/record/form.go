package record

import (
	"net/url"
	"strings"
	"time"

	"github.com/countersign/countersign/shared/canon"
)

// Limits on a record's parts, in bytes or entries.
const (
	MaxTask         = 64 << 10
	MaxCommand      = 16 << 10 // the guard command, and a plan's summary
	MaxName         = 1 << 10  // any other text: a ref, a model, a URL, a submitter
	MaxWord         = 64       // a phase or an outcome
	MaxReasons      = 200
	MaxFilesTouched = 1000
	MaxPolicyFiles  = 100
	MaxEarlierFiles = 100
	MaxUntestedWork = 20
	MaxNetworkHosts = 50
	MaxRepos        = 100 // to which a host or a token is limited
	MaxSideEffects  = 20  // ignored files, and other branches
)

// limits holds the names that a tag may give them by.
var limits = map[string]int{
	"task": MaxTask, "command": MaxCommand, "name": MaxName, "word": MaxWord, "reasons": MaxReasons,
	"files": MaxFilesTouched, "policy": MaxPolicyFiles, "earlier": MaxEarlierFiles, "untested": MaxUntestedWork,
	"hosts": MaxNetworkHosts,
	"side":  MaxSideEffects,
	"repos": MaxRepos,
}

// A Form is what a string member holds. It decides what the API accepts, and how a host cleans the string.
type Form string

// The forms of a string.
const (
	FormText     Form = "text"     // free text
	FormPath     Form = "path"     // a file's path
	FormKey      Form = "key"      // free text that must stay apart from every other such text
	FormRepo     Form = "repo"     // as [RepoName] gives it
	FormURL      Form = "url"      // a web address
	FormTime     Form = "time"     // RFC 3339
	FormDigest   Form = "digest"   // sha256:<hex>
	FormSlowHash Form = "slowhash" // as [HashCommand] gives it
	FormGitID    Form = "gitid"    // as [IsObjectID] has it
	FormID       Form = "id"       // as [ValidID] has it
	FormEnrolled Form = "enrolled" // what the API compares with the host's enrolment
)

var forms = map[Form]struct {
	// free allows "" for "unknown". An empty text breaks no reader's types,
	// and a poster may meet its first long after it was tested.
	free bool
	// valid, unless nil, tests a string, and rule ends the sentence "It must be".
	valid func(string) bool
	rule  string
}{
	FormText:     {free: true},
	FormPath:     {free: true},
	FormKey:      {free: true},
	FormRepo:     {free: true, valid: isRepoName, rule: "host/owner/name, with no scheme or credentials"},
	FormURL:      {valid: IsWebURL, rule: "an http or https URL with no credentials"},
	FormTime:     {valid: isTime, rule: "an RFC 3339 time, such as 2027-01-02T15:04:05Z"},
	FormDigest:   {valid: canon.IsDigest, rule: "a digest, sha256:<64 hex digits>"},
	FormSlowHash: {valid: isCommandHash, rule: "pbkdf2-sha256:<32 hex digits>:<64 hex digits>"},
	FormGitID:    {valid: IsObjectID, rule: "a full git object id in lower-case hex"},
	FormID:       {valid: ValidID, rule: IDRule},
	FormEnrolled: {},
}

// Allows reports whether s has this form.
func (f Form) Allows(s string) bool { return forms[f].valid == nil || forms[f].valid(s) }

func (f Form) exists() bool {
	_, ok := forms[f]
	return ok
}

// IsObjectID reports whether s is a full SHA-1 or SHA-256 git object id.
func IsObjectID(s string) bool {
	return (len(s) == 40 || len(s) == 64) && strings.Trim(s, "0123456789abcdef") == ""
}

// IsWebURL reports whether s is an http or https URL with no credentials.
func IsWebURL(s string) bool {
	u, err := url.Parse(s)
	return err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != "" && u.User == nil
}

func isRepoName(s string) bool { return !strings.Contains(s, "://") && !strings.ContainsAny(s, "@?#") }

func isTime(s string) bool {
	_, err := time.Parse(time.RFC3339, s)
	return err == nil
}
