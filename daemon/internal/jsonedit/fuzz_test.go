package jsonedit

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/titanous/json5"
)

// An edit changes the one value, and Append drops no byte but white space.
func FuzzEdit(f *testing.F) {
	f.Add([]byte("// mine\r\n{\r\n\ta: {b: [1, 'x', /* ] */], }, // }\r\n\t\"c\": null\r\n}"))
	f.Add([]byte(`{"a":{"c":{}},"d":[{"b":[]}]}`))
	f.Add([]byte("/* nothing */"))
	f.Fuzz(func(t *testing.T, text []byte) {
		path := []string{"a", "b"}
		appended, err := Append(text, path, "new")
		if err != nil {
			return
		}
		var before map[string]any
		if json5.Unmarshal(fmt.Appendf(nil, "%s\n", text), &before) != nil && json5.Unmarshal(fmt.Appendf(nil, "%s\n{}", text), &before) != nil {
			return // a number that no float holds
		}
		a, _ := before["a"].(map[string]any)
		if a == nil {
			a = map[string]any{}
		}
		list, _ := a["b"].([]any)
		holds := func(edited []byte, b any) {
			t.Helper()
			before["a"], a["b"] = a, b
			var after map[string]any
			// NaN equals nothing, but prints alike.
			if err := json5.Unmarshal(edited, &after); err != nil || !reflect.DeepEqual(after, before) && fmt.Sprint(after) != fmt.Sprint(before) {
				t.Fatalf("%q holds %v, %v; want %v", edited, after, err, before)
			}
		}
		holds(appended, append(list, "new"))
		if !keeps(appended, text) {
			t.Errorf("%q lost some of %q", appended, text)
		}
		replaced, err := Set(appended, path, "other")
		if err != nil {
			t.Fatal(err)
		}
		holds(replaced, "other")
	})
}

func keeps(edited, text []byte) bool {
	for _, c := range text {
		if c <= ' ' {
			continue
		}
		for len(edited) > 0 && edited[0] != c {
			edited = edited[1:]
		}
		if len(edited) == 0 {
			return false
		}
		edited = edited[1:]
	}
	return true
}
