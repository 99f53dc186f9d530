package trailfile

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"golang.org/x/text/encoding/unicode"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
)

// example returns the package comment's worked example, and a record that stands for it.
func example(t *testing.T) (text string, r record.Record) {
	source, err := os.ReadFile("trailfile.go")
	if err != nil {
		t.Fatal(err)
	}
	blocks := regexp.MustCompile(`(//\t\{.*\n)+`).FindAllString(string(source), -1)
	uncomment := strings.NewReplacer("//\t", "").Replace
	if len(blocks) != 2 || json.Unmarshal([]byte(uncomment(blocks[1])), &r.Execution.Trail) != nil {
		t.Fatal("the package comment has no example")
	}
	return uncomment(blocks[0]), r
}

func TestTheWorkedExample(t *testing.T) {
	text, r := example(t)
	got, err := Check([]byte(text), r)
	if err != nil || len(got.Listed) != 3 || got.Listed[2].Target != `TOKEN=[redacted] echo "é"` {
		t.Fatal(got, err)
	}
	if again, err := got.Encode(); err != nil || string(again) != text {
		t.Errorf("written again: %s, %v", again, err)
	}
	for i := range len(text) {
		if _, err := Check([]byte(text[:i]+string(text[i]^1)+text[i+1:]), r); err == nil {
			t.Errorf("a change to byte %d passes", i)
		}
	}
	if _, err := Check([]byte(text), record.Record{}); !errors.Is(err, ErrNone) {
		t.Errorf("against a record with no trail: %v", err)
	}
	r.Execution.Trail = record.Known(Header{Calls: 3}.Summary([]byte(text)))
	if _, err := Check([]byte(text), r); err == nil {
		t.Error("a record that hides the refusal passes")
	}
}

func TestAMismatchNamesItsCause(t *testing.T) {
	text, r := example(t)
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	for file, want := range map[string]string{
		crlf:                         "its line endings were changed to CRLF",
		"\ufeff" + text:              "a byte-order mark was added",
		utf16:                        "saved as UTF-16 and its line endings",
		strings.TrimSpace(text):      "added or removed at its end",
		strings.ToUpper(text) + crlf: "it was edited",
		"":                           "it is empty",
		"<html>":                     "an HTML",
	} {
		if _, err := Check([]byte(file), r); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestATrailHasOneEncoding(t *testing.T) {
	text, _ := example(t)
	for _, edit := range [][2]string{
		{`"calls":3`, `"calls":4`}, {`"refused":1`, `"refused":0`}, {`"refused":1`, `"refused":2`}, {`"refused":1`, `"lost":0,"refused":1`},
		{"v1", "v2"}, {"0e0f", "0E0F"}, {"é", `\u00e9`}, {`"ok"`, `"fine"`}, {"00.000Z", "00Z"}, {`"tool"`, `"more":1,"tool"`},
		{"\n", "\n\n"}, {":", ": "},
	} {
		if _, err := Parse([]byte(strings.Replace(text, edit[0], edit[1], 1))); err == nil {
			t.Errorf("%q passes", edit)
		}
	}
}

func TestEncodeKeepsToTheLimitsAndToRFC8785(t *testing.T) {
	text, _ := example(t)
	whole, _ := Parse([]byte(text))
	call := whole.Listed[0]
	for _, c := range []struct {
		target        string
		calls, listed int
	}{{"\x00\b\t\x1f\x7f<&\u2028😀", MaxCalls + 5, MaxCalls}, {strings.Repeat("x", 200<<10), 100, 81}} {
		call.Target = c.target
		full, err := Trail{Header{Calls: int64(c.calls), Salt: whole.Salt}, slices.Repeat([]Call{call}, c.calls)}.Encode()
		got, parseErr := Parse(full)
		if err != nil || parseErr != nil || len(got.Listed) != c.listed || got.Unlisted != int64(c.calls-c.listed) {
			t.Fatal(got.Header, err, parseErr)
		}
		for _, line := range strings.SplitN(string(full), "\n", 3)[:2] {
			if object, err := canon.Parse([]byte(line)); err != nil || string(object.Bytes()) != line {
				t.Errorf("%.200s is not canonical: %v", line, err)
			}
		}
	}
}
