package keyset_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"reflect"
	"strings"
	"testing"

	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record/recordtest"
)

func public(name string) keyset.Key { return recordtest.Public(recordtest.Key(name)) }

// named returns the key next, with a statement in old's name that by signed.
func named(old, next, by string) keyset.Key {
	key := public(next)
	r := keyset.Rotation{Old: public(old).X(), New: key.X(), SignedAt: "2027-01-01T00:00:00Z"}
	r.Signature = base64.StdEncoding.EncodeToString(ed25519.Sign(recordtest.Key(by), r.Message()))
	key.Rotation = &r
	return key
}

func TestFollowTakesOnlyWhatAPinnedKeyLeadsTo(t *testing.T) {
	misplaced := public("other")
	misplaced.Rotation = named("a", "unlisted", "a").Rotation
	published := keyset.Set{
		named("b", "c", "b"), named("a", "b", "a"), named("before", "a", "before"), public("before"),
		named("c", "forged", "forged"), named("forged", "further", "forged"), misplaced,
	}
	pins := keyset.Set{public("a")}
	want := keyset.Set{public("a"), published[1], published[0]}
	want[0].Retired, want[1].Retired = true, true
	if got := pins.Follow(published); !reflect.DeepEqual(got, want) || pins[0].Retired {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := want.Follow(keyset.Set{named("a", "thief", "a")}); len(got) != len(want) {
		t.Errorf("a retired key named another: %v", got)
	}
	unmarked := keyset.Set{named("a", "b", "a"), public("a")}
	if got := unmarked.Follow(keyset.Set{named("a", "thief", "a")}); len(got) != 2 {
		t.Errorf("a key that a pinned statement retires named another: %v", got)
	}
	if got := pins.Follow(keyset.Set{named("a", "b", "a"), named("b", "a", "b")}); len(got) != 2 {
		t.Errorf("a circle gave %v", got)
	}
}

func TestRetirementsAndStatementsAreKept(t *testing.T) {
	set := keyset.Set{named("a", "b", "a"), public("a")}
	set[1].Retired = true
	text, _ := set.MarshalJSON()
	if again, err := keyset.Read(bytes.NewReader(text)); err != nil || !reflect.DeepEqual(again, set) {
		t.Errorf("%s came back as %v, %v", text, again, err)
	}
}

func TestKeysOfOtherTypesAreSkipped(t *testing.T) {
	others := `[{"kty":"RSA","kid":"` + kid + `","n":"AQAB","e":"AQAB"},{"kty":"EC","crv":"P-256","x":"AA","y":"AA"},`
	set, err := keyset.Read(strings.NewReader(strings.Replace(doc, "[", others, 1)))
	if err != nil || len(set) != 1 || set[0].X() != x {
		t.Errorf("got %v, %v", set, err)
	}
}
