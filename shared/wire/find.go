package wire

import (
	"crypto/sha256"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxKeys is the most keys in one [Find].
const MaxKeys = 500

// A Key names something that records hold, so that they can be found without knowing their ids.
type Key string

// CommitKey finds the jobs that ended at a commit, and the reviews, verdicts, merges and pushes that name it.
func CommitKey(id string) Key { return Key("commit:" + id) }

// TreeKey finds the jobs that ended on a tree.
func TreeKey(id string) Key { return Key("tree:" + id) }

// PatchKey finds the jobs and verdicts whose whole diff has that digest.
func PatchKey(digest string) Key { return Key("patch:" + digest) }

// FileKey finds the jobs that changed a file: id is the blob that they left, or the digest of their patch to it.
func FileKey(path, id string) Key {
	return Key(fmt.Sprintf("file:%x", sha256.Sum256([]byte(id+"\x00"+path))))
}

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
}
