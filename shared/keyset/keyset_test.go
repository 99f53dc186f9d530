package keyset_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/countersign/countersign/shared/keyset"
)

// The key and its thumbprint are those of RFC 8037, appendix A.
const (
	x   = "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"
	kid = "kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k"
	doc = `{"keys":[{"kid":"` + kid + `","kty":"OKP","crv":"Ed25519","x":"` + x + `","use":"sig","alg":"EdDSA"}]}`
)

func TestRoundTrip(t *testing.T) {
	key, err := keyset.FromX(x)
	if text, _ := (keyset.Set{key}).MarshalJSON(); err != nil || string(text) != doc {
		t.Errorf("got %s, %v", text, err)
	}
	set, err := keyset.Read(strings.NewReader("\ufeff" + doc + "\r\n"))
	if found, ok := set.Find(kid); err != nil || !ok || found.X() != x {
		t.Errorf("got %v, %v", set, err)
	}
	// An empty set must stay apart from none: as a list of hosts it trusts nobody.
	if set, err := keyset.Read(strings.NewReader(`{"keys":[]}`)); err != nil || set == nil || len(set) != 0 {
		t.Errorf("an empty set gave %#v, %v", set, err)
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"": "it is empty",
		`{"ver":"kiwi.ver/v1","prev_record_hash":""}`: "it is a record",
		`{"keys":null}`:           "no list",
		`{"message":"Forbidden"}`: `HTTP error ("Forbidden")`,
		`{"keys":[],}`:            "not valid JSON at byte 10",
		"// ours\n" + doc:         "at byte 0: invalid character '/'",
		"<html>":                  "HTML",
		strings.Replace(doc, "Ed25519", "X25519", 1):             "not an Ed25519 key",
		strings.Replace(doc, x, x[:42]+"p", 1):                   "base64url",
		strings.Replace(doc, x, "AQ"+strings.Repeat("A", 41), 1): "weak",
		strings.Replace(doc, kid, "unknown", 1):                  "never a key",
		strings.Replace(doc, `"use"`, `"x":"`+x+`","use"`, 1):    "duplicate",
		strings.Replace(doc, "}]", `},{"kid":"`+kid+`","kty":"OKP","crv":"Ed25519","x":"nAbVoKP4v8X5HA0gtS3eWaXn6GJ98QYVyY2yMcRZKUs"}]`,
			1): "two different keys",
	} {
		if _, err := keyset.Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", text, err, want)
		}
	}
}

// A key set that is read comes back the same from its own text, and names each key once.
func FuzzRead(f *testing.F) {
	f.Add(doc)
	f.Add(`{"keys":[{"kty":"OKP","crv":"Ed25519","x":"` + x + `"},{"kid":"b","kty":"OKP","crv":"Ed25519","x":"` + x + `"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		set, err := keyset.Read(strings.NewReader(text))
		if err != nil {
			return
		}
		written, _ := set.MarshalJSON()
		if again, err := keyset.Read(strings.NewReader(string(written))); err != nil || set == nil || !reflect.DeepEqual(again, set) {
			t.Errorf("%v came back as %v, %v", set, again, err)
		}
		for _, key := range set {
			if found, _ := set.Find(key.ID); !found.Public.Equal(key.Public) {
				t.Errorf("%q names two keys", key.ID)
			}
		}
	})
}
