package signer

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/countersign/countersign/shared/keyset"
)

// The list of retired keys has commas between its entries, and the newest first. An entry is a key's JWK "x" value, or
//
//	x.<Unix time>.<signature, unpadded base64url>
//
// if that key signed a statement. The statement names the entry before it, or the signing key, so no key is written twice.

// MaxRetiredList is the most bytes that [Ring.Rotate] lets the list take. A Lambda's whole environment has 4,096.
const MaxRetiredList = 2560

// maxStatements is more than fit in that, and few enough for one commit to hold their links.
const maxStatements = 20

// ErrWrongKey means that the settings' statements don't lead to the signing key.
var ErrWrongKey = errors.New("the first entry of " + EnvRetiredKeys + " does not name the signing key: " +
	"the operator must set the key and the list together, as `key rotate` printed them")

// ParseRetired reads a list of retired keys, and the statements among them, oldest first.
// The newest lacks the key that it names, since that is the signer's.
func ParseRetired(list string) (retired keyset.Set, statements []keyset.Rotation, err error) {
	for i, entry := range strings.Split(list, ",") {
		x, statement, signed := strings.Cut(strings.TrimSpace(entry), ".")
		if x == "" && !signed {
			continue
		}
		key, err := keyset.FromX(x)
		if err != nil {
			return nil, nil, fmt.Errorf(`entry %d: %w; list each key's "x" value from the key set, with commas between`, i+1, err)
		}
		if signed {
			r, err := parseStatement(key, statement, retired, len(statements))
			if err != nil {
				return nil, nil, fmt.Errorf("entry %d: %w; give the list as `key rotate` printed it", i+1, err)
			}
			statements = slices.Insert(statements, 0, r)
		}
		retired = append(retired, key)
	}
	return retired, statements, nil
}

// parseStatement reads old's statement. newer are the keys before it in the list, of which that many signed one.
func parseStatement(old keyset.Key, text string, newer keyset.Set, signed int) (keyset.Rotation, error) {
	at, encoded, _ := strings.Cut(text, ".")
	seconds, timeErr := strconv.ParseUint(at, 10, 33)
	sig, sigErr := base64.RawURLEncoding.DecodeString(encoded)
	r := keyset.Rotation{Old: old.X(), SignedAt: stamp(time.Unix(int64(seconds), 0)), Signature: base64.StdEncoding.EncodeToString(sig)}
	switch {
	case timeErr != nil || sigErr != nil || len(sig) != 64:
		return r, errors.New("its statement can't be read")
	case signed < len(newer):
		return r, errors.New("its statement does not lead to the signing key, since a newer key has none")
	case newer.Has(old):
		return r, errors.New("its key is retired twice")
	case signed == maxStatements:
		return r, fmt.Errorf("at most %d keys may have a statement", maxStatements)
	case len(newer) == 0:
		return r, nil
	}
	r.New = newer[len(newer)-1].X()
	_, _, err := r.Open()
	return r, err
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Rotations returns the statements that lead to the signing key, oldest first, or [ErrWrongKey].
func (r Ring) Rotations(ctx context.Context) ([]keyset.Rotation, error) {
	if len(r.Statements) == 0 {
		return nil, nil
	}
	if r.Signer == nil {
		return nil, ErrWrongKey
	}
	key, err := r.Signer.Key(ctx)
	if err != nil {
		return nil, err
	}
	all := slices.Clone(r.Statements)
	newest := &all[len(all)-1]
	newest.New = key.X()
	if _, _, err := newest.Open(); err != nil || r.Retired.Has(key) {
		return nil, ErrWrongKey
	}
	return all, nil
}

// Rotate returns the list of retired keys to go with the key next, which the key in use names in a statement.
// The oldest statements make way when the list grows too long.
func (r Ring) Rotate(ctx context.Context, next keyset.Key, now time.Time) (list string, err error) {
	keys, err := r.Set(ctx)
	if err != nil {
		return "", err
	}
	if r.Signer == nil || keys.Has(next) {
		return "", errors.New("a rotation needs a key in use, and another that has never been")
	}
	list, err = RetiredList(keys)
	if err != nil {
		return "", err
	}
	newest := keyset.Rotation{Old: keys[0].X(), New: next.X(), SignedAt: stamp(now)}
	by, sig, err := r.Signer.Sign(ctx, newest.Message())
	if err != nil {
		return "", err
	}
	if by.ID != keys[0].ID {
		return "", errors.New("the key in use changed meanwhile")
	}
	newest.Signature = base64.StdEncoding.EncodeToString(sig)

	entries, size := strings.Split(list, ","), len(list)
	for i, statement := 0, &newest; statement != nil && size+statementSize <= MaxRetiredList; i++ {
		at, _ := time.Parse(time.RFC3339, statement.SignedAt)
		sig, _ := base64.StdEncoding.DecodeString(statement.Signature)
		entries[i] += fmt.Sprintf(".%d.%s", at.Unix(), base64.RawURLEncoding.EncodeToString(sig))
		statement, size = keys[i].Rotation, size+statementSize
	}
	return strings.Join(entries, ","), nil
}

const statementSize = 1 + 10 + 1 + 86

// RetiredList returns the list that retires keys with no statement. It leaves room for one.
func RetiredList(keys keyset.Set) (string, error) {
	entries := make([]string, len(keys))
	for i, key := range keys {
		entries[i] = key.X()
	}
	list := strings.Join(entries, ",")
	if len(list)+statementSize > MaxRetiredList {
		return "", fmt.Errorf("%d retired keys are more than a function's settings can hold: "+
			"save the key set for those who verify old records, and deploy without the last entries of the list", len(keys))
	}
	return list, nil
}
