package jsonedit

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/titanous/json5"
)

// Whatever stands between the tokens, the value is added and no other text is lost.
func TestAppendLosesNothing(t *testing.T) {
	gaps := []string{"", "", " ", "\n", "\r\n\t", "/* ], } */", " // \"}, \n"}
	random := rand.New(rand.NewPCG(1, 2))
	for tokens, want := range map[string]string{
		``:                             `{a:{b:["new"]}}`,
		`{ }`:                          `{a:{b:["new"]}}`,
		`{ z: 1 }`:                     `{z:1,a:{b:["new"]}}`,
		`{ z: "//" , y: true , }`:      `{z:"//",y:true,a:{b:["new"]}}`,
		`{ "a": { } , z: null }`:       `{z:null,a:{b:["new"]}}`,
		`{ a: { b: [ ] } }`:            `{a:{b:["new"]}}`,
		`{ a: { b: [ 'x' , { } ] } }`:  `{a:{b:["x",{},"new"]}}`,
		`{ a: { b: [ 1 , ] , c: 2 } }`: `{a:{b:[1,"new"],c:2}}`,
	} {
		for range 300 {
			text := gaps[random.IntN(len(gaps))]
			for token := range strings.FieldsSeq(tokens) {
				text += token + gaps[random.IntN(len(gaps))]
			}
			out, err := Append([]byte(text), []string{"a", "b"}, "new")
			var got, wanted any
			if err != nil || json5.Unmarshal(out, &got) != nil || json5.Unmarshal([]byte(want), &wanted) != nil || !reflect.DeepEqual(got, wanted) {
				t.Fatalf("%q became %q, %v", text, out, err)
			}
			rest := string(out)
			for _, c := range strings.Join(strings.Fields(text), "") {
				var found bool
				_, rest, found = strings.Cut(rest, string(c))
				if !found {
					t.Fatalf("%q lost text as %q", text, out)
				}
			}
		}
	}
}

func TestAppendRefusesAnotherShape(t *testing.T) {
	for _, text := range []string{`[]`, `null`, `{`, `{a: 1}`, `{a: null}`, `{a: {b: {}}}`, `{a: {b: null}}`} {
		if out, err := Append([]byte(text), []string{"a", "b"}, 1); err == nil {
			t.Errorf("%s became %s", text, out)
		}
	}
}

func TestReplace(t *testing.T) {
	out, err := Set([]byte("{a: [1, /* one */ {b: 2} /* two */]}\n"), []string{"a", "1"}, 3)
	if want := "{a: [1, /* one */ 3 /* two */]}\n"; err != nil || string(out) != want {
		t.Errorf("got %q, %v; want %q", out, err, want)
	}
}
