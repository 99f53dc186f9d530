package host

import (
	"errors"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestJournalLeavesRunningJobsAlone(t *testing.T) {
	journal := journal(t.TempDir())
	entry, err := journal.Begin("a", "key")
	must(t, err)
	must(t, entry.Write([]byte("{}")))
	must(t, journal.Recover(func(id string, _ []byte) error { return errors.New("recovered " + id) }))
	for _, claim := range [][2]string{{"a", ""}, {"b", "key"}} {
		if _, err := journal.Begin(claim[0], claim[1]); err == nil {
			t.Errorf("claimed %v twice", claim)
		}
	}
	must(t, entry.End())
	entry, err = journal.Begin("a", "key")
	must(t, err)
	must(t, entry.End())
}
