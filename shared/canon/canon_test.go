package canon_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/gowebpki/jcs"

	"github.com/countersign/countersign/shared/canon"
)

func TestCanonicalForm(t *testing.T) {
	for in, want := range map[string]string{
		`{ "b": "\u003c\u003e\u0026", "a": "\u2028\u2029" }`: "{\"a\":\"\u2028\u2029\",\"b\":\"<>&\"}",
		// UTF-16 order puts the emoji's surrogates before U+FB01; byte order would not.
		`{"\ufb01":1,"\ud83d\ude00":2}`:                `{"😀":2,"ﬁ":1}`,
		`{"n":[1e-5,1.0,-0,1E2,1e-7,0.10]}`:            `{"n":[0.00001,1,0,100,1e-7,0.1]}`,
		`{"n":[9007199254740992,-9007199254740992.0]}`: `{"n":[9007199254740992,-9007199254740992]}`,
		"{\"c\":\"\\u001F\\/\\u007f\\n\"}\r\n":         "{\"c\":\"\\u001f/\x7f\\n\"}",
		`{}`:                                           `{}`,
		`{"a":` + nest(canon.MaxDepth-1) + `}`:         `{"a":` + nest(canon.MaxDepth-1) + `}`,
	} {
		doc, err := canon.Parse([]byte(in))
		if err != nil || string(doc.Bytes()) != want || doc.Size() != len(want) || doc.Hash() != canon.Digest([]byte(want)) {
			t.Errorf("%s gave %s, %v; want %s", in, doc.Bytes(), err, want)
		}
	}
	if got := canon.Digest([]byte("abc")); got != "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad" ||
		!canon.IsDigest(got) {
		t.Errorf("the digest of abc is %s", got)
	}
}

func nest(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestRefusals(t *testing.T) {
	for in, want := range map[string]canon.Fault{
		``: canon.Syntax, `[]`: canon.Syntax, `1`: canon.Syntax, `{"a":1`: canon.Syntax, `{"a":01}`: canon.Syntax,
		`{}{}`: canon.Syntax, `{"a":1,}`: canon.Syntax,
		`{"a":1,"a":1}`: canon.Duplicate, `{"x":[{"a":1,"\u0061":2}]}`: canon.Duplicate,
		"{\"a\":\"\xff\"}": canon.Encoding, "{\"\xed\xa0\x80\":1}": canon.Encoding, `{"a":"\ud800"}`: canon.Encoding,
		`{"a":"\udc00 and more"}`:                            canon.Encoding,
		`{"a":9007199254740993}`:                             canon.Number,
		`{"a":-9007199254740992.5}`:                          canon.Number,
		`{"a":1e300}`:                                        canon.Number,
		`{"a":1e999}`:                                        canon.Number,
		`{"a":` + nest(canon.MaxDepth) + `}`:                 canon.TooDeep,
		`{"a":"` + strings.Repeat("x", canon.MaxSize) + `"}`: canon.TooLarge,
		`{}` + strings.Repeat(" ", canon.MaxText):            canon.TooLarge,
	} {
		_, err := canon.Parse([]byte(in))
		if fault, ok := errors.AsType[*canon.Error](err); !ok || fault.Fault != want {
			t.Errorf("%.60q gave %v, want the fault %s", in, err, want)
		}
	}
}

func TestEditsStayCanonical(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	names := []string{"", "a", "A", "a b", "a\"", "a!", "ab", "z", "\n", "é", "😀", "ﬁ"}
	for range 300 {
		members := map[string]any{}
		for range random.IntN(8) {
			members[names[random.IntN(len(names))]] = []any{random.Float64(), fmt.Sprint("<", random.Int())}
		}
		text, _ := json.Marshal(members)
		doc, _ := canon.Parse(text)
		add, drop := names[random.IntN(9)], names[random.IntN(len(names))]
		edited, err := doc.Without(drop).With(map[string]any{add: "x"})
		delete(members, drop)
		members[add] = "x"
		text, _ = json.Marshal(members)
		want, _ := canon.Parse(text)
		if value, _ := edited.Text(add); err != nil || value != "x" || !bytes.Equal(edited.Bytes(), want.Bytes()) {
			t.Fatalf("got %s, %v; want %s", edited.Bytes(), err, want.Bytes())
		}
	}
}

// agrees holds Parse to the result of jcs, a second implementation of RFC 8785.
func agrees(t *testing.T, data []byte) (accepted bool) {
	t.Helper()
	doc, err := canon.Parse(data)
	if err != nil {
		return false
	}
	want, err := jcs.Transform(data)
	if err != nil || !bytes.Equal(doc.Bytes(), want) {
		t.Fatalf("got %s; jcs gives %s, %v", doc.Bytes(), want, err)
	}
	if again, err := canon.Parse(want); err != nil || again.Hash() != doc.Hash() {
		t.Fatalf("%s is not its own canonical form: %v", want, err)
	}
	return true
}

func TestNumbersAndNamesAgreeWithJCS(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	edges := []rune{0, 0x1e, 0x7e, 0x7fe, 0x2027, 0xd7fc, 0xe000, 0xfefe, 0xfffd, 0x10fffc}
	name := func() string {
		return string([]rune{edges[random.IntN(len(edges))] + random.Int32N(4), edges[random.IntN(len(edges))] + random.Int32N(4)})
	}
	for range 5000 {
		inner := map[string]any{}
		for range 6 {
			inner[name()] = []any{name(), random.Int64N(1 << 53), math.Ldexp(random.Float64()-0.5, 53-random.IntN(90)),
				math.Ldexp(random.Float64(), -random.IntN(1080))}
		}
		if text, _ := json.Marshal(map[string]any{name(): inner}); !agrees(t, text) {
			t.Fatalf("refused %s", text)
		}
	}
}

// Parse sorts only what its first pass finds out of order, so each order of awkward names is tried at each depth.
func TestEveryOrderOfNamesAgreesWithJCS(t *testing.T) {
	names := []string{``, `a`, `a b`, `a!`, `a\"`, `a#`, `\u0062`, `]`, `\n`, `é`, `😀`, `ﬁ`, `\ufb02`}
	for _, first := range names {
		for _, second := range names {
			for _, around := range []string{`%s`, `{"a":%s}`, `{"a":[0,%s],"b":{}}`} {
				text := fmt.Sprintf(around, `{"`+first+`":{"z":1.0},"`+second+`":{"":"\/"}}`)
				if agrees(t, []byte(text)) == (first == second) {
					t.Errorf("%s must be refused if, and only if, a name is repeated", text)
				}
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"b":[1e-7,{"\ud83d\ude00":null,"\ufb01":true}],"a":"\u2028<\u0000"}`))
	f.Add([]byte(`{"":[-0,-0.0e1,1e-400,0.000001,9007199254740992,123456789012345.65],"a":{"😀":"\/","ﬁ":"\u007F\b"}}`))
	f.Fuzz(func(t *testing.T, data []byte) { agrees(t, data) })
}
