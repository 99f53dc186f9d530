package record

import (
	"bytes"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/shared/canon"
)

// A sample has each sort of optional member.
type sample struct {
	Header
	Note    Text          `json:"note" is:"text,max=4"`
	Tree    Text          `json:"tree,omitzero" is:"gitid"`
	Changes Fact[[]entry] `json:"changes,omitzero" is:"items=2"`
	Agent   Fact[entry]   `json:"agent,omitzero"`
}

type entry struct {
	Path   string `json:"path" is:"path"`
	Status string `json:"status" is:"oneof=added|deleted"`
	Lines  Count  `json:"lines,omitzero"`
}

var sampleKind = newKind("sample", hostAndPlane, "anything", func(*sample) bool { return true })

func TestOptionalMembersFollowFromTheirTags(t *testing.T) {
	const item = `{"path":"a","status":"added"}`
	for members, want := range map[string]string{
		`"note":""`: "",
		`"note":"a","tree":"unknown","agent":"unknown","changes":"unknown"`: "",
		`"note":"a","agent":` + item + `,"changes":[` + item + `]`:          "",

		`"tree":"unknown"`:        "lacks /note",
		`"note":"a","tree":""`:    "lacks /tree",
		`"note":"a","agent":null`: "lacks /agent",
		`"note":"a","changes":[{"path":"a","status":"added","lines":null}]`: "lacks /changes/0/lines",
		`"note":"a","tree":"abc"`:                                         "tree must be a full git object id",
		`"note":"a","agent":{"status":"added"}`:                           "agent.path must be given",
		`"note":"a","agent":{"path":"a","status":"added","x":1}`:          `"/agent/x" is not part`,
		`"note":"a","changes":[{"path":"a","status":"unknown"}]`:          "changes[].status must be one of added, deleted",
		`"note":"a","changes":[{"path":"a","status":"added","lines":-1}]`: "changes[].lines must not be negative",
		`"note":"a","changes":[` + item + "," + item + "," + item + `]`:   "changes must list at most 2",
	} {
		doc, err := canon.Parse([]byte(`{"org_id":"acme",` + members + `}`))
		if err != nil {
			t.Fatal(err)
		}
		_, err = sampleKind.Read(doc.Bytes())
		if err == nil {
			if at, ok := sampleKind.Root().complete(jsontext.NewDecoder(bytes.NewBuffer(doc.Bytes()))); !ok {
				err = fmt.Errorf("it lacks %s", at)
			}
		}
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", members, err, want)
		}
	}
	if doc, err := Draft(sample{}); err != nil || string(doc.Bytes()) != `{"note":"unknown","org_id":"","record_id":"","ver":""}` {
		t.Errorf("unknown optional members were written: %s, %v", doc.Bytes(), err)
	}
}

func TestEditingReachesEveryStringAndNoOtherRecord(t *testing.T) {
	shared := []entry{{Path: "a", Status: "added"}}
	s := sample{Note: Known("-"), Changes: Known(shared), Agent: Known(shared[0])}
	edit(sampleKind.Root(), &s, editStrings(func(_ *Member, text string) string { return strings.ToUpper(strings.Trim(text, "-")) }))
	upper := entry{Path: "A", Status: "ADDED"}
	if want := (sample{Changes: Known([]entry{upper}), Agent: Known(upper)}); !reflect.DeepEqual(s, want) || shared[0].Path != "a" {
		t.Errorf("got %+v, and left %+v", s, shared)
	}
}

func TestAMistakeInATagIsCaught(t *testing.T) {
	for _, tag := range []string{"", "max=name", "txet", "text,max=huge", "text,items=2"} {
		func() {
			defer func() {
				if recover() == nil {
					t.Errorf("the tag %q passed", tag)
				}
			}()
			describe(reflect.TypeFor[Text](), "member", tag)
		}()
	}
}

func TestEveryKindAndMemberIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/formats.md")
	if err != nil {
		t.Fatal(err)
	}
	code := strings.Join(regexp.MustCompile("`[^`\n]+`").FindAllString(string(page), -1), " ")
	var look func(m *Member)
	look = func(m *Member) {
		for _, word := range append([]string{m.Name}, m.OneOf...) {
			if !regexp.MustCompile(`\b` + regexp.QuoteMeta(word) + `\b`).MatchString(code) {
				t.Errorf("docs/formats.md lacks %q, of %s", word, m.Path)
			}
		}
		if m.Item != nil {
			look(m.Item)
		}
		for _, inner := range m.Members {
			look(inner)
		}
	}
	for _, kind := range Kinds() {
		if !strings.Contains(code, kind.Ver) {
			t.Errorf("docs/formats.md lacks %s", kind.Ver)
		}
		look(kind.Root())
	}
}
