package audit

import (
	"fmt"
	"time"
)

// A SignedHead is a line of the log that its host has put in a record.
type SignedHead struct {
	Seq    int64     `json:"audit_seq"`
	Digest string    `json:"audit_head"`
	At     time.Time `json:"at"`
}

// unmetHeads holds the signed heads that a walk has not come to, by digest.
type unmetHeads map[string]SignedHead

func newUnmetHeads(heads []SignedHead) unmetHeads {
	unmet := unmetHeads{}
	for _, h := range heads {
		if have, ok := unmet[h.Digest]; !ok || h.At.After(have.At) {
			unmet[h.Digest] = h
		}
	}
	return unmet
}

// before returns a visitor that strikes off each line, and then passes it to next, which may be nil.
func (u unmetHeads) before(next func(int64, []byte, []byte)) func(int64, []byte, []byte) {
	if len(u) == 0 {
		return next
	}
	return func(seq int64, lineHash, line []byte) {
		delete(u, "sha256:"+string(lineHash))
		if next != nil {
			next(seq, lineHash, line)
		}
	}
}

// loss returns one break for all the heads that a log which starts at firstSeq lacks. It is known by
// the last of them to be signed, so an acknowledgement covers no later loss. A start that is gone is a break of its own.
func (u unmetHeads) loss(firstSeq int64) (b Break, newest SignedHead, lost bool) {
	for _, h := range u {
		if h.Seq >= firstSeq && (!lost || h.At.After(newest.At) || h.At.Equal(newest.At) && h.Digest > newest.Digest) {
			newest, lost = h, true
		}
	}
	problem := fmt.Sprintf("this host signed %.19s as that line's hash, and no line has it: "+
		"the log was deleted and restarted, cut or rewritten", newest.Digest)
	return newBreak("a signed head", 0, newest.Seq, problem, []byte(newest.Digest)), newest, lost
}
