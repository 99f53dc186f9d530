// Package integrity keeps the signed registry of a host's policy files, and
// checks the files against it.
package integrity

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/daemon/internal/integrity/pattern"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
)

const (
	version     = 1
	algorithm   = "hmac-sha256"
	maxRegistry = 256 << 20 // about a million files
)

// ErrUnconfigured reports a host that has no registry, never had one and asks for none.
var ErrUnconfigured = errors.New("no policy files are registered; " +
	"set integrity.paths in config.json5, then run `countersign integrity init`")

// A Registry lists the policy files as the operator approved them.
type Registry struct {
	Version   int       `json:"version"`
	CreatedAt string    `json:"createdAt"`
	UpdatedAt *string   `json:"updatedAt,omitzero"`
	Patterns  []string  `json:"patterns"`
	Entries   []Entry   `json:"entries"`
	Signature Signature `json:"signature"`

	// AgentFiles are the entries in the store, and Store is its hex digest. Its own entry is taken out of Entries.
	AgentFiles []AgentFile `json:"-"`
	Store      string      `json:"-"`

	digest string
}

// An Entry is one registered file.
type Entry struct {
	Path      string  `json:"path"`   // absolute, with symbolic links left as they are
	SHA256    string  `json:"sha256"` // bare hex
	Size      int64   `json:"size"`
	AddedAt   string  `json:"addedAt"`
	UpdatedAt *string `json:"updatedAt,omitzero"`
}

func byPath(a, b Entry) int { return strings.Compare(a.Path, b.Path) }

// A Signature is the registry's HMAC.
type Signature struct {
	Alg   string `json:"alg"`
	KeyID string `json:"keyId"`
	Value string `json:"value"`
}

// Load returns the registry in force. It opens no policy file, and doesn't wait
// for a change. Its error is [ErrUnconfigured] or a [Problem].
func Load(h state.Home) (*Registry, error) {
	r, err := read(h, h.Registry())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, explainAbsence(h)
	}
	if err == nil {
		err = checkNewest(h, r.digest)
	}
	if err == nil {
		err = r.openStore(h)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// checkNewest holds a registry to the audit log, since an older one is signed
// just as well. A log that names no digest, as kurahi's, can't speak against one.
func checkNewest(h state.Home, digest string) error {
	last, err := newestChange(h)
	switch {
	case err != nil:
		return Problem{h.Audit(), KindLog, "the audit log can't tell whether the registry is the newest: " + reason(err)}
	case last != nil && last.Digest != "" && last.Digest != digest:
		return Problem{h.Registry(), KindRegistry, fmt.Sprintf("an older or another registry was put in place of the one that %s made "+
			"at seq %d of the audit log, or the log has lost a later change", last.Action, last.Seq)}
	}
	return nil
}

// read returns the authentic registry at path, fs.ErrNotExist or a Problem.
func read(h state.Home, path string) (*Registry, error) {
	text, err := readSaved(path, maxRegistry)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, err
	} else if err != nil {
		return nil, Problem{path, KindRegistry, "the registry can't be read: " + reason(err)}
	}
	r := &Registry{Entries: make([]Entry, 0, len(text)/200)}
	if err := json.Unmarshal(text, r, json.RejectUnknownMembers(true)); err != nil {
		return nil, Problem{path, KindRegistry, "the registry was edited or damaged: " + err.Error()}
	}
	if r.Version != version {
		return nil, Problem{path, KindRegistry, fmt.Sprintf("the registry has version %d, and only %d is known", r.Version, version)}
	}
	key, err := readKey(h)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, Problem{KeyFile(h), KindKey, "the registry's key is missing"}
	} else if err != nil {
		return nil, err
	}
	got := r.Signature
	r.sign(key)
	if got.KeyID != r.Signature.KeyID {
		return nil, Problem{KeyFile(h), KindKey, "this key didn't sign " + path + "; one of the two was replaced"}
	}
	if got.Alg != algorithm || !hmac.Equal([]byte(got.Value), []byte(r.Signature.Value)) {
		return nil, Problem{path, KindRegistry, "the registry was edited: its signature doesn't match"}
	}
	return r, nil
}

// Unverified returns the registry without checking its signature, or nil. It is
// for a sandbox, which hides the key, and may only ever add a refusal.
func Unverified(h state.Home) *Registry {
	r := &Registry{}
	if text, err := readSaved(h.Registry(), maxRegistry); err != nil || json.Unmarshal(text, r) != nil {
		return nil
	}
	_ = r.openStore(h) // the rest still adds its refusals
	return r
}

// explainAbsence tells a host that never had a registry from one that should have.
func explainAbsence(h state.Home) error {
	path := h.Registry()
	if _, err := os.Lstat(KeyFile(h)); err == nil {
		return Problem{path, KindRegistry, "the registry is missing though its key exists: it was deleted, or `integrity init` didn't finish"}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return Problem{KeyFile(h), KindKey, "the key can't be read: " + reason(err)}
	}
	if last, err := newestChange(h); err != nil {
		return Problem{h.Audit(), KindLog, "there is no registry, and the audit log can't tell whether there was one: " + err.Error()}
	} else if last != nil {
		cause := fmt.Sprintf("the registry and its key were deleted: the audit log shows %s at seq %d", last.Action, last.Seq)
		return Problem{path, KindRegistry, cause}
	}
	settings, err := state.LoadSettings(h.ConfigFile())
	if err != nil {
		return Problem{h.ConfigFile(), KindSettings, err.Error()}
	}
	if len(settings.Integrity.Paths) > 0 {
		return Problem{path, KindUninitialised, "integrity.paths is set, but nothing is registered yet"}
	}
	return ErrUnconfigured
}

// sign sets the signature and the digest.
func (r *Registry) sign(key []byte) {
	text, id, mac := r.signedText(), sha256.Sum256(key), hmac.New(sha256.New, key)
	mac.Write(text)
	r.Signature = Signature{algorithm, hex.EncodeToString(id[:8]), hex.EncodeToString(mac.Sum(nil))}
	r.digest = canon.Digest(text)
}

// signedText is what JavaScript's JSON.stringify makes of the members before
// the signature, each absent updatedAt being null. AppendQuote escapes as it does.
func (r *Registry) signedText() []byte {
	b := make([]byte, 0, 256*(1+len(r.Entries)))
	member := func(before string, value *string) {
		b = append(b, before...)
		if value == nil {
			b = append(b, "null"...)
		} else {
			b, _ = jsontext.AppendQuote(b, *value) // all are UTF-8, or the registry can't be written
		}
	}
	comma := func(i int) string { return ","[:min(i, 1)] }
	b = strconv.AppendInt(append(b, `{"version":`...), int64(r.Version), 10)
	member(`,"createdAt":`, &r.CreatedAt)
	member(`,"updatedAt":`, r.UpdatedAt)
	b = append(b, `,"patterns":[`...)
	for i := range r.Patterns {
		member(comma(i), &r.Patterns[i])
	}
	b = append(b, `],"entries":[`...)
	for i := range r.Entries {
		e := &r.Entries[i]
		b = append(b, comma(i)...)
		member(`{"path":`, &e.Path)
		member(`,"sha256":`, &e.SHA256)
		b = strconv.AppendInt(append(b, `,"size":`...), e.Size, 10)
		member(`,"addedAt":`, &e.AddedAt)
		member(`,"updatedAt":`, e.UpdatedAt)
		b = append(b, '}')
	}
	return append(b, "]}"...)
}

// Digest names this state of the registry: the hash of the text that is signed.
func (r *Registry) Digest() string { return r.digest }

// Files returns the files as registered, less the repositories' personal ones.
func (r *Registry) Files() []record.PolicyFile {
	files := make([]record.PolicyFile, len(r.Entries))
	for i, e := range r.Entries {
		files[i] = record.PolicyFile{Path: e.Path, SHA256: digestPrefix + e.SHA256}
	}
	for _, f := range r.AgentFiles {
		if f.Repo == "" {
			files = append(files, record.PolicyFile{Path: f.Path, SHA256: digestPrefix + f.SHA256})
		}
	}
	return files
}

// Set compiles the signed patterns. The host's own changing state is never in it.
func (r *Registry) Set(h state.Home) (*pattern.Set, error) {
	set, err := pattern.Compile(r.Patterns, h.Dir, RootsOf(h, "").User)
	if err != nil {
		return nil, fmt.Errorf("integrity.paths: %w", err)
	}
	return set.Without(OwnState(h)...), nil
}

// OwnState returns what can't be policy: it changes as the host works, or is secret.
func OwnState(h state.Home) []string {
	paths := []string{KeyFile(h)}
	for _, part := range state.Parts() {
		paths = append(paths, h.Path(part))
	}
	return paths
}
