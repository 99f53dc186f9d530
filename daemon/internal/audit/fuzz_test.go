package audit_test

import (
	"testing"

	"github.com/countersign/countersign/daemon/internal/audit"
)

// An event that is accepted becomes one line of a log that verifies.
func FuzzEvent(f *testing.F) {
	f.Add([]byte(`{"action":"deploy.start","outcome":"ok","identity":"a\nb",` +
		`"detail":{"hash":"x","n":[1e400,-0,"\u2028"],"password":"hunter2hunter2"}}`))
	f.Add([]byte("{\n\"action\": \"a\",\n\"detail\": [\n null\n]\n}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		event, err := audit.ParseEvent(text)
		if err != nil {
			return
		}
		dir := t.TempDir()
		head, err := audit.Open(dir).Append(event)
		if err != nil {
			t.Fatal(err)
		}
		report, err := audit.Verify(dir, audit.Options{})
		if err != nil || len(report.Breaks) > 0 || head.Seq != 1 || report.LastHash != head.Digest() {
			t.Errorf("got %+v, %v", report, err)
		}
	})
}
