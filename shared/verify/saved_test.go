package verify_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"unicode/utf8"

	"filippo.io/edwards25519"
	"golang.org/x/text/encoding/unicode"

	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
	"github.com/countersign/countersign/shared/saved"
	"github.com/countersign/countersign/shared/verify"
)

func wide(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(text)
	return encoded
}

func saying(name string, expect verify.Rule, says, file string) vector {
	if !utf8.ValidString(file) {
		return vector{Name: name, Expect: string(expect), Says: says, Base64: []byte(file)}
	}
	return vector{Name: name, Expect: string(expect), Says: says, File: file}
}

// mixUps are files that belong neither where a record does nor where a key set does.
var mixUps = [][3]string{
	{"a problem document", `a saved HTTP error (404: "no such job")`, `{"title":"Not Found","status":404,"detail":"no such job"}`},
	{"a problem document with no detail", `a saved HTTP error (503: "Unavailable")`, `{"title":"Unavailable","status":503}`},
	{"API Gateway's error", `a saved HTTP error ("Forbidden")`, `{"message":"Forbidden"}`},
	{"GitHub's error", `a saved HTTP error (404: "Not Found")`, `{"message":"Not Found","documentation_url":"","status":"404"}`},
	{"an error in plain text", `a saved HTTP error ("404 page not found")`, "404 page not found\n"},
	{"a proxy's error page", `a saved HTTP error ("502 Bad Gateway")`, "<html>\r\n<head><title>502 Bad Gateway</title></head>"},
	{"a sign-in page in UTF-16", "an HTML or XML page", wide("\ufeff\r\n<!DOCTYPE html><title>Sign in</title>")},
	{"curl -i of an error", `a saved HTTP error ("401 Unauthorized")`, "HTTP/1.1 401 Unauthorized\r\n\r\n{}"},
	{"a checkpoint", "a signed checkpoint", history{}.checkpoint("countersign/acme", planeKey)},
}

// savedVectors holds files as people save, join and mix them up.
func savedVectors() []vector {
	chain, job := recordtest.Chain{Key: planeKey}, recordtest.Job("acme", "marks")
	job.Intent.Task = record.Known("\ufffd\ufeff😀")
	first, second := text(chain.Seal(recordtest.Attest(job).Doc)), chain.Jobs("acme", 1)[0]
	const encoding = "neither UTF-8 nor UTF-16"
	vectors := []vector{
		saying("UTF-16 files joined, one of them empty", "ok", "", wide("\ufeff"+first+"\r\n\ufeff\ufeff"+second+"\r\n")),
		saying("files joined with no last newline", "ok", "", "\ufeff"+first+"\ufeff"+second),
		saying("a byte-order mark added to a string", verify.RuleBadSignature, "", strings.Replace(second, "Fix", "\ufeffFix", 1)),
		saying("a byte-order mark between members", verify.RuleSyntax, "", "{\n\ufeff"+second[1:]),
		saying("a lone surrogate in UTF-16, where U+FFFD was signed", verify.RuleEncoding, encoding,
			strings.Replace(wide("\ufeff"+first), wide("\ufffd\ufeff"), "\x00\xd8\xff\xfe", 1)),
		saying("UTF-16 that ends in half a character", verify.RuleEncoding, encoding, wide("\ufeff"+second)+"\n"),
		saying("UTF-16 with no byte-order mark", verify.RuleEncoding, encoding, wide(second[:40])),
		saying("UTF-16 added to UTF-8", verify.RuleEncoding, encoding, file(first)+wide(second[:40])),
		saying("UTF-16 and its mark added to UTF-8", verify.RuleEncoding, encoding, file(first)+wide("\ufeff"+second[:40])),
		saying("UTF-8 added to UTF-16", verify.RuleEncoding, encoding, wide("\ufeff"+file(first))+second[:40]),
		saying("an error page after a record", verify.RuleNotARecord, "an HTML or XML page", file(first, "<html>")),
		saying("curl -i", verify.RuleSyntax, saved.GetAgain, "\ufeffHTTP/2 200 \r\n\r\n{}"),
		saying("PowerShell's curl", verify.RuleSyntax, saved.GetAgain, wide("\ufeff\r\n\r\nStatusCode        : 200\r\n")),
		saying("a page of records", verify.RuleNotARecord, saved.OtherJSON, `{"records":[],"next":null}`),
		saying("a number", verify.RuleNotARecord, "not a JSON object", "7"),
		saying("an array", verify.RuleNotARecord, "a JSON array", "[{}]"),
		saying("a key set", verify.RuleNotARecord, "a key set", `{"keys":[]}`),
		saying("nested past any reader's stack", verify.RuleTooDeep, "32 levels", strings.Repeat("[", 10_001)),
	}
	for _, m := range mixUps {
		vectors = append(vectors, saying(m[0], verify.RuleNotARecord, m[1], m[2]))
	}
	for _, c := range [][2]string{
		{"a saved HTTP error", `{"message":"Forbidden"}`},
		{"an HTML or XML page", "<html>"},
		{"a code page", strings.Replace(history{first}.checkpoint("countersign/acme", planeKey), "—", "ΓÇö", 1)},
	} {
		vectors = append(vectors,
			vector{Name: "not a checkpoint: " + c[0], Expect: string(verify.RuleCheckpoint), Says: c[0], File: first, Checkpoint: c[1]})
	}
	return vectors
}

func keySetVectors() []vector {
	const refused = "not-a-key-set"
	set := func(public []byte) string {
		return `{"keys":[{"kty":"OKP","crv":"Ed25519","x":"` + base64.RawURLEncoding.EncodeToString(public) + `"}]}`
	}
	good := set(keys[0].Public)
	vectors := []vector{
		saying("UTF-16", "ok", "", wide("\ufeff"+good+"\r\n")),
		saying("no key", "ok", "", `{"keys":[]}`),
		saying("an empty file", refused, "it is empty", "\r\n"),
		saying("two key sets", refused, "put all the keys in one list", file(good, "\ufeff"+good)),
		saying("a record", refused, "it is a record", `{"ver":"","prev_record_hash":""}`),
		saying("a chain", refused, "it is a chain", strings.Repeat(file(`{"ver":"","prev_record_hash":""}`), 2)),
		saying("an attestation", refused, "it is an attestation", `{"ver":"","exec_signature":{}}`),
		saying("a bundle", refused, "it is a bundle", `{"ver":"","checkpoint":"","records":[]}`),
		saying("curl -i", refused, saved.GetAgain, "HTTP/2 200 \r\n\r\n"+good),
		saying("one key", refused, `a key set is {"keys":[…]}`, `{"kty":"OKP","crv":"Ed25519","x":""}`),
		saying("a key of small order", refused, "", set(make([]byte, 32))),
	}
	// About half of all 32-byte strings are points of the curve.
	for i := range 16 {
		public, expect := sha256.Sum256([]byte{byte(i)}), verify.Rule("ok")
		if _, err := new(edwards25519.Point).SetBytes(public[:]); err != nil {
			expect = refused
		}
		vectors = append(vectors, saying(fmt.Sprint("32 arbitrary bytes, ", i), expect, "", set(public[:])))
	}
	for _, m := range mixUps {
		vectors = append(vectors, saying(m[0], refused, m[1], m[2]))
	}
	return vectors
}
