package state

import (
	"reflect"
	"strings"
	"testing"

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
