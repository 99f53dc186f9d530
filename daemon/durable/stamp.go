package durable

import (
	"os"
	"path/filepath"
	"time"
)

// A Stamp is an empty file whose mtime says when some chore was last done. It takes no space on a full disk.
type Stamp string

// Due reports whether the chore was not done within a period of now. A stamp
// from the future, which a wrong clock leaves, puts nothing off.
func (s Stamp) Due(now time.Time, period time.Duration) bool {
	info, err := os.Stat(string(s))
	return err != nil || now.Sub(info.ModTime()).Abs() >= period
}

// Set notes that the chore is done now.
func (s Stamp) Set(now time.Time) error {
	if err := MkdirAll(filepath.Dir(string(s))); err != nil {
		return err
	}
	if err := os.WriteFile(string(s), nil, 0o600); err != nil {
		return err
	}
	return os.Chtimes(string(s), now, now)
}
