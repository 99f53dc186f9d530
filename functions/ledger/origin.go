package ledger

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/proof"
)

func originKey(org string) table.Key { return single("ORIGIN", org) }

// newOrigin is the origin that the settings give an org that has none yet.
func (l *Ledger) newOrigin(org string) string {
	return cmp.Or(l.ring.Origin, proof.DefaultOrigin) + "/" + org
}

// originOf returns the name of an org's checkpoints, which never changes, since hosts would take that for a fork.
// It is kept from the first one signed. An org that is older than that item has it in its stored note.
func (l *Ledger) originOf(org string, kept table.Item, stored []byte, h head) string {
	noted, _, _ := bytes.Cut(stored, []byte{'\n'})
	if !bytes.Contains(stored, fmt.Appendf(nil, "\n— %s ", noted)) {
		noted = nil
	}
	for _, origin := range []string{string(kept.Data), string(noted), h.Origin} {
		if name, ok := strings.CutSuffix(origin, "/"+org); ok && proof.ValidOrigin(name) {
			return origin
		}
	}
	return l.newOrigin(org)
}

// VerifierKey returns the key that signed a checkpoint, in the form that tools for C2SP signed notes take.
func (l *Ledger) VerifierKey(ctx context.Context, c proof.Checkpoint) (string, error) {
	keys, err := l.keys(ctx)
	if err != nil {
		return "", err
	}
	key, _ := keys.Find(c.KeyID)
	return note.NewEd25519VerifierKey(c.Origin, key.Public)
}
