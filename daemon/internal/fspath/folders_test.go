package fspath

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestAFolderIsReadAgainOnceANameInItChanges(t *testing.T) {
	dir := t.TempDir()
	var cache FolderCache[string]
	reads := 0
	list := func() {
		if _, err := cache.List(dir, func() ([]string, error) { reads++; return nil, nil }); err != nil {
			t.Fatal(err)
		}
	}
	list()
	list()
	if reads != 2 {
		t.Errorf("a folder that has just changed was read %d times of 2", reads)
	}
	before, err := os.Stat(dir)
	if err != nil {
		t.Fatal(err)
	}
	time.Sleep(settled + 50*time.Millisecond)
	list()
	list()
	if keepsChangeTimes(dir) && reads != 3 {
		t.Errorf("a settled folder was read %d times", reads-2)
	}
	reads = 0
	err = errors.Join(os.WriteFile(filepath.Join(dir, "new"), nil, 0o600), os.Chtimes(dir, before.ModTime(), before.ModTime()))
	if err != nil {
		t.Fatal(err)
	}
	list()
	if reads != 1 {
		t.Error("a new name went unseen")
	}
}
