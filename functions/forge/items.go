package forge

import (
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/record"
)

// The package's items, a stored format. PULL is org#repo_id#number. All but the unsealed expire.
// A merge counts for as long as the table keeps it, whatever the clock of the function that reads it.
//
//	PK                             SK             data
//	MERGED#PULL                    -              PullRequest
//	REVIEWS#PULL                   id#state       Review
//	HEADS#PULL                     commit
//	WAIT#org#kind#sha256(value)    -                             one read tells a job that something waits
//	WAIT#org#kind#sha256(value)    PULL
//	DUE                            PULL           marker
//	UNSEALED                       org#record_id  record.Forge

const (
	flag       = "-"
	duePK      = "DUE"
	unsealedPK = "UNSEALED"

	// settleTime is longer than any request, so by then a job that was being accepted is there.
	settleTime = time.Minute
)

// A pullID names a pull request by what its event signs and a rename doesn't change.
type pullID struct {
	org            string
	repoID, number int64
}

func (id pullID) String() string { return fmt.Sprintf("%s#%d#%d", id.org, id.repoID, id.number) }

func parsePullID(text string) (id pullID, ok bool) {
	org, rest, _ := strings.Cut(text, "#")
	repo, number, _ := strings.Cut(rest, "#")
	id.org = org
	id.repoID, _ = strconv.ParseInt(repo, 10, 64)
	id.number, _ = strconv.ParseInt(number, 10, 64)
	return id, id.String() == text
}

func (id pullID) mergedKey() table.Key { return table.Key{PK: "MERGED#" + id.String(), SK: flag} }
func (id pullID) reviewsPK() string    { return "REVIEWS#" + id.String() }
func (id pullID) headsPK() string      { return "HEADS#" + id.String() }

func unsealedKey(f record.Forge) table.Key {
	return table.Key{PK: unsealedPK, SK: f.OrgID + "#" + f.RecordID}
}

// waitFor returns the writes that lead a job with that lookup to the pull request.
func (id pullID) waitFor(lookup ledger.Lookup, expires time.Time) []table.Write {
	return []table.Write{put(waitKey(id.org, lookup, flag), nil, expires), put(waitKey(id.org, lookup, id.String()), nil, expires)}
}

func waitKey(org string, lookup ledger.Lookup, sk string) table.Key {
	return table.Key{PK: "WAIT#" + lookup.Key(org), SK: sk}
}

// A marker stays at least until that time, in Unix seconds.
type marker struct {
	Until int64 `json:"until"`
}

// over also ends a wait that is too long to have been set by a right clock.
func (m marker) over() bool {
	left := time.Until(time.Unix(m.Until, 0))
	return left < 0 || left > 2*settleTime
}

// due returns the write that has the sweep match a merge. Its new tag keeps a
// sweep that is under way from deleting it.
func (id pullID) due() table.Write {
	write := put(table.Key{PK: duePK, SK: id.String()}, marker{time.Now().Add(settleTime).Unix()}, time.Now().Add(KeepMerges))
	write.Tag = rand.Text()
	return write
}

func put(key table.Key, value any, expires time.Time) table.Write {
	item := table.Item{Key: key, Expires: expires}
	if value != nil {
		item.Data, _ = json.Marshal(value) // its text has been checked
	}
	return table.Write{Item: item}
}
