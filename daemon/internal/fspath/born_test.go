package fspath

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestBirthTimeOutlastsAnEdit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	write := func() time.Time {
		if err := os.WriteFile(path, []byte("text"), 0o600); err != nil {
			t.Fatal(err)
		}
		return BirthTime(path)
	}
	born := write()
	if born.IsZero() {
		t.Skip("this file system keeps no such time")
	}
	if again := write(); !again.Equal(born) || time.Since(born).Abs() > time.Hour || !BirthTime(path+"-absent").IsZero() {
		t.Errorf("it was made at %v, and then at %v", born, again)
	}
}
