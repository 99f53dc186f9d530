package integrity

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/state"
)

const keySize = 32

// KeyFile returns the path of the registry's key: KOLO_INTEGRITY_KEY_FILE, if set.
func KeyFile(h state.Home) string {
	path := os.Getenv("KOLO_INTEGRITY_KEY_FILE")
	if path == "" {
		return h.IntegrityKey()
	}
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

// readKey returns the key, fs.ErrNotExist or a Problem.
func readKey(h state.Home) ([]byte, error) {
	text, err := readSaved(KeyFile(h), 4096)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, err
	} else if err != nil {
		return nil, Problem{KeyFile(h), KindKey, "the key can't be read: " + reason(err)}
	}
	key, err := hex.AppendDecode(nil, bytes.TrimSpace(text))
	if err != nil || len(key) != keySize {
		return nil, Problem{KeyFile(h), KindKey, "the key is damaged: it isn't 64 hex digits"}
	}
	return key, nil
}

// ensureKey makes a key where there is none. It never writes over a file:
// KOLO_INTEGRITY_KEY_FILE may name the wrong one.
func ensureKey(h state.Home) (key []byte, created bool, err error) {
	key, err = readKey(h)
	if err == nil {
		return key, false, nil
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, false, fmt.Errorf("%v\nRestore it, or move it away so that init makes a new one", err)
	}
	key = make([]byte, keySize)
	_, _ = rand.Read(key) // it never fails
	path := KeyFile(h)
	err = durable.WriteFile(path, append(hex.AppendEncode(nil, key), '\n'))
	if err == nil && filepath.Dir(path) == h.Secrets() {
		err = os.Chmod(h.Secrets(), 0o700) // someone else may have made the folder
	}
	if err != nil {
		return nil, false, fmt.Errorf("can't write the registry's key: %w", err)
	}
	return key, true, nil
}
