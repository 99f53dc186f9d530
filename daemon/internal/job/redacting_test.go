package job

import (
	"strings"
	"testing"
)

func TestLiveOutputIsRedactedWhereverWritesFall(t *testing.T) {
	const token, keyLine = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8", "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n"
	for text, want := range map[string]string{
		"use " + token + " now\r\n":                          "use [redacted] now\r\n",
		"no last newline " + token:                           "no last newline [redacted]",
		"login --password \\\n  hunter2\n":                   "login --password \\\n  [redacted]\n",
		"clone https://me:hunter2@example.com/a\n":           "clone https://[redacted]@example.com/a\n",
		`{"result": "a", "usage": {"input_tokens": 1.0}}`:    `{"result": "a", "usage": {"input_tokens": 1.0}}`,
		`{"result":"PASSWORD=\"a b\"\nok","token":7}` + "\n": `{"result":"PASSWORD=\"[redacted]\"\nok","token":"[redacted]"}` + "\n",

		"{\n  \"token\": 7,\n  \"tokens\": {\n    \"a\": \"" + token + "\"\n  }\n}\n": "{\n  \"token\":\"[redacted]\",\n" +
			"  \"tokens\": {\n    \"a\":\"[redacted]\"\n  }\n}\n",
		"-----BEGIN PRIVATE KEY-----\n" + keyLine + "AbCd\n-----END PRIVATE KEY-----\nok\n": "-----BEGIN PRIVATE KEY-----\n" +
			"[redacted]\n[redacted]\n-----END PRIVATE KEY-----\nok\n",
	} {
		for cut := range len(text) {
			var shown strings.Builder
			r := &redacting{to: &shown}
			_, _ = r.Write([]byte(text[:cut]))
			r.showWords()
			_, _ = r.Write([]byte(text[cut:]))
			r.end()
			if shown.String() != want {
				t.Errorf("%q, a pause and %q show as %q", text[:cut], text[cut:], &shown)
				break
			}
		}
	}
}

func TestAnUnfinishedLineShowsItsWholeWords(t *testing.T) {
	var shown strings.Builder
	r := &redacting{to: &shown, line: []byte("Go on? [y/n] gh")}
	r.showWords()
	if shown.String() != "Go on? [y/n] " {
		t.Errorf("%q", &shown)
	}
}
