package ledger

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign/countersign/functions/table"
)

// The ledger's items. This is a stored format: every later version must read it.
//
//	PK                               SK                 tag         data
//	HEAD#org                         -                  seq:hash    head
//	LEASE#org                        -                  a nonce     lease
//	CHECKPOINT#org                   -                  a nonce     signing, the newest note
//	QUEUED#org                       -                  record_id   (the newest revocation)
//	ORIGIN#org                       -                  a nonce     the name in its checkpoints
//	REC#org#seq                      -                              link, the record
//	CLAIM#org#record_id              -                  its state   claim, the draft until it is sealed
//	IDEM#org#sha256(key)             -                  record_id
//	LOOKUP#org#kind#sha256(value)    time#record_id
//	NAMES#org#sha256(forge/repo_id)  -                  a nonce     aliases
//	NAMED#org#sha256(name)           -                  a nonce     holders
//	INBOX#0 … INBOX#7                org#time#record_id
//	ASIDE                            org#record_id                  why
//
// Data is one line of JSON and then, after a newline, any body. Time is when
// the entry was accepted, in Unix nanoseconds, padded to sort. Each record and
// claim has its own partition, so that no partition limits an org's rate.

const (
	inboxShards = 8
	asidePK     = "ASIDE"
)

func single(parts ...string) table.Key { return table.Key{PK: strings.Join(parts, "#"), SK: "-"} }

func headKey(org string) table.Key       { return single("HEAD", org) }
func leaseKey(org string) table.Key      { return single("LEASE", org) }
func checkpointKey(org string) table.Key { return single("CHECKPOINT", org) }
func queuedKey(org string) table.Key     { return single("QUEUED", org) }
func claimKey(org, id string) table.Key  { return single("CLAIM", org, id) }
func idemKey(org, key string) table.Key  { return single("IDEM", org, keyHash(key)) }
func asideKey(org, id string) table.Key  { return table.Key{PK: asidePK, SK: org + "#" + id} }
func inboxPK(shard int) string           { return "INBOX#" + strconv.Itoa(shard) }

func recordKey(org string, seq int64) table.Key {
	return single("REC", org, strconv.FormatInt(seq, 10))
}

func lookupPK(org string, l Lookup) string { return "LOOKUP#" + l.Key(org) }

// keyHash keeps users' text, of any length and alphabet, out of keys.
func keyHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

// A ticket orders entries by when they were accepted.
type ticket struct {
	At int64  `json:"at"`
	ID string `json:"id"`
}

func (t ticket) String() string { return fmt.Sprintf("%019d#%s", t.At, t.ID) }

// age counts a time ahead as one behind, so that a wrong clock makes no ticket young for long.
func (t ticket) age() time.Duration { return time.Since(time.Unix(0, t.At)).Abs() }

// parseTicket reads what it can: a damaged one names no claim and looks old.
func parseTicket(text string) ticket {
	at, id, _ := strings.Cut(text, "#")
	nanos, _ := strconv.ParseInt(at, 10, 64)
	return ticket{nanos, id}
}

// idInKey matches every record id, and nothing that a key couldn't hold.
var idInKey = regexp.MustCompile(`^[\w.-]{1,256}$`)

func inboxKey(org string, t ticket) table.Key {
	shard := int(sha256.Sum256([]byte(t.ID))[0]) % inboxShards
	return table.Key{PK: inboxPK(shard), SK: org + "#" + t.String()}
}

// A claim's states, which are its tag.
const (
	pending  = "pending"
	sealed   = "sealed"
	setAside = "aside"
)

func knownState(tag string) bool { return tag == pending || tag == sealed || tag == setAside }

// A claim reserves a record id for one draft.
type claim struct {
	Ticket ticket `json:"ticket"`
	// Digest is that of the draft, and tells a replay from a conflict.
	Digest string `json:"digest"`
	Host   string `json:"host,omitzero"`
	// By lets a writer recognise a commit of its own whose answer was lost.
	By  string `json:"by"`
	Seq int64  `json:"seq,omitzero"`
	// Order is what had yet to be sealed when the draft was accepted, and must come before it.
	Order order `json:"order,omitzero"`
}

// A link is what is stored beside a record.
type link struct {
	Ticket ticket `json:"ticket"`
	Hash   string `json:"hash"`
	// Tree holds the Merkle hashes that this record completes, its leaf first.
	Tree []tlog.Hash `json:"tree"`
}

func encode(header any, body []byte) []byte {
	data, err := json.Marshal(header)
	if err != nil {
		panic(err) // headers hold only numbers and ASCII
	}
	if body == nil {
		return data
	}
	return append(append(data, '\n'), body...)
}

func decode[T any](item table.Item) (header T, body []byte, err error) {
	line, body, _ := bytes.Cut(item.Data, []byte{'\n'})
	if json.Unmarshal(line, &header) != nil {
		return header, nil, fmt.Errorf("%w: item %s can't be read", ErrDamaged, item.PK)
	}
	return header, body, nil
}

func put(key table.Key, tag string, data []byte, condition table.Condition) table.Write {
	return table.Write{Item: table.Item{Key: key, Tag: tag, Data: data}, If: condition}
}

func remove(key table.Key) table.Write {
	return table.Write{Op: table.Delete, Item: table.Item{Key: key}}
}

func check(key table.Key, condition table.Condition) table.Write {
	return table.Write{Op: table.Check, Item: table.Item{Key: key}, If: condition}
}

var absent = table.Condition{Absent: true}
