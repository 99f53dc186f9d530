package wire

import (
	"crypto/sha256"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

// Limits on finding records by content.
const (
	// MaxKeys is the most keys in one [Find].
	MaxKeys = 500
	// MaxPerKey is how many of a key's records are looked at, newest first.
	MaxPerKey = 500
	// IndexedFiles is how many of a job's changes a [FileKey] finds it by. A refused job has IndexedRefusedFiles.
	IndexedFiles        = 12
	IndexedRefusedFiles = 28
)

// A Key names something that records hold, so that they can be found without knowing their ids.
type Key string

var keyForm = lazyPattern(`^((commit|tree):[0-9a-f]{40}([0-9a-f]{24})?|patch:sha256:[0-9a-f]{64}|file:[0-9a-f]{64})$`)

// Valid reports whether k has the form of one of the four kinds of key.
func (k Key) Valid() bool { return keyForm().MatchString(string(k)) }

// CommitKey finds the jobs that ended at a commit, and the reviews, verdicts, merges and pushes that name it.
func CommitKey(id string) Key { return Key("commit:" + id) }

// TreeKey finds the jobs that ended on a tree.
func TreeKey(id string) Key { return Key("tree:" + id) }

// PatchKey finds the jobs and verdicts whose whole diff has that digest.
func PatchKey(digest string) Key { return Key("patch:" + digest) }

// FileKey finds the jobs that changed a file: id is the blob that they left, or the digest of their patch to it.
// A refused job is also found by the blob that it began with.
func FileKey(path, id string) Key {
	return Key(fmt.Sprintf("file:%x", sha256.Sum256([]byte(id+"\x00"+path))))
}

// AnyPath, in a [FileKey], finds the refused jobs that added a file with that blob, wherever it has been moved since.
const AnyPath = ""

// StartKey finds the jobs that began on a commit and have more changes than are indexed.
func StartKey(commit string) Key { return FileKey(AnyPath, commit) }

// A Find is the body of POST /api/v1/records/find.
type Find struct {
	Keys []Key `json:"keys"`
}

// Found answers a [Find] with sealed records of any repository that the token reads, each once.
type Found struct {
	Records []jsontext.Value `json:"records"`
	// Rest are the keys that the answer had no room for, to be asked again.
	Rest []Key `json:"rest"`
	// Cut are the keys that have more records than the newest ones that came.
	Cut []Key `json:"cut"`
	// Unsealed are the keys that also have a record which is accepted and not sealed yet.
	Unsealed []Key `json:"unsealed"`
}
