package state

import (
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
)

// Settings that are accepted read the same when written out as plain JSON, and with CRLF.
func FuzzDecode(f *testing.F) {
	f.Add("// mine\n{record: {task: 'digest',}, /* both */ \"exec\": {ask: ['git push*', \"\\u0061\"]},\nsandbox: {hidden: []}} // end")
	f.Add(`{integrity: {paths: ['~/a'], repoPaths: null}, null: 0x1f, '': +.5}`)
	f.Fuzz(func(t *testing.T, text string) {
		var got, again, windows Settings
		if err := decodeSettings([]byte(text), &got); err != nil {
			if !strings.HasPrefix(err.Error(), "line ") {
				t.Errorf("the error names no line: %v", err)
			}
			return
		}
		written, err := json.Marshal(got, json.OmitZeroStructFields(true))
		if err != nil || decodeSettings(written, &again) != nil || !reflect.DeepEqual(got, again) {
			t.Errorf("%+v came back from %s as %+v, %v", got, written, again, err)
		}
		if strings.Contains(text, "\r") {
			return
		}
		if err := decodeSettings([]byte(strings.ReplaceAll(text, "\n", "\r\n")), &windows); err != nil || !reflect.DeepEqual(got, windows) {
			t.Errorf("%+v reads with CRLF as %+v, %v", got, windows, err)
		}
	})
}

// A project file that is accepted reads the same as plain JSON, and as Windows saves it.
func FuzzProject(f *testing.F) {
	f.Add("// ours\n{org: 'acme', keys: [], guard: \"make \\\ntest\", suite: ['a/**', '!b'],\nnetwork: ['*.example.test'],\n" +
		"checkout: 'full', gate: {test: 'head', fleets: ['ci']},}\n")
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ReadProject(strings.NewReader(text), "here")
		if err != nil {
			if !reflect.DeepEqual(got, Project{}) {
				t.Errorf("a refused file gave %+v", got)
			}
			return
		}
		written, err := json.Marshal(got, json.OmitZeroStructFields(true))
		if err != nil {
			t.Fatal(err)
		}
		forms := []string{string(written)}
		if utf8.ValidString(text) && !strings.ContainsAny(text, "\r\x00\ufeff") {
			forms = append(forms, "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n"))
		}
		for _, form := range forms {
			if again, err := ReadProject(strings.NewReader(form), "here"); err != nil || !reflect.DeepEqual(got, again) {
				t.Errorf("%+v came back from %q as %+v, %v", got, form, again, err)
			}
		}
	})
}
