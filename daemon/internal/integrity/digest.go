package integrity

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/canon"
)

// DigestOf returns the [Registry.Digest] of a registry's file. It takes no key:
// the digest is to be held to the audit log's.
func DigestOf(path string) (string, error) {
	text, err := readSaved(path, maxRegistry)
	var r Registry
	if err == nil {
		err = json.Unmarshal(text, &r, json.RejectUnknownMembers(true))
	}
	if err != nil {
		return "", fmt.Errorf("can't read the registry %s: %w", path, err)
	}
	return canon.Digest(r.signedText()), nil
}

// Hold returns the digest of the host's registry, or "" if it has none, and
// keeps it from changing until release is called.
func Hold(h state.Home) (digest string, release func(), err error) {
	release = func() {}
	if _, err := os.Stat(h.Integrity()); err == nil {
		if unlock, err := h.Lock(lockName); err == nil { // a read-only host doesn't change
			release = unlock
			_, _ = recoverChange(h) // if that fails, the digest shows it
		}
	}
	digest, err = DigestOf(h.Registry())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		release()
		return "", nil, err
	}
	return digest, release, nil
}
