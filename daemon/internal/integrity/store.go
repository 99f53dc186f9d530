package integrity

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/integrity/members"
	"github.com/countersign/countersign/daemon/internal/state"
)

// The agents' files are listed in a store, which is itself an ordinary entry of the registry. So the registry's
// signature and its place in the audit log cover it. It is named by its digest and written before the
// registry that names it, so that a change still commits in one step.

type store struct {
	Files []AgentFile `json:"files"`
}

func isStore(e Entry) bool {
	// KOLO_HOME may be spelled in another way than when the entry was made.
	return strings.HasSuffix(e.Path, ".json") && strings.HasSuffix(e.Path, state.Home{Dir: "/"}.AgentFiles(e.SHA256))
}

// openStore replaces the store's entry, if there is one, with what the store holds.
func (r *Registry) openStore(h state.Home) error {
	i := slices.IndexFunc(r.Entries, isStore)
	if i < 0 {
		return nil
	}
	r.Store = r.Entries[i].SHA256
	r.Entries = slices.Delete(r.Entries, i, i+1)
	path := h.AgentFiles(r.Store)
	text, _, err := readWhole(path)
	if err == nil && members.Sum(text) != r.Store {
		err = errors.New("it was edited")
	}
	var s store
	if err == nil {
		err = json.Unmarshal(text, &s, json.RejectUnknownMembers(true))
	}
	if err != nil {
		return Problem{path, KindRegistry, "the registry's list of the agents' files can't be read: " + reason(err)}
	}
	r.AgentFiles = s.Files
	return nil
}

// stored writes the store, and returns the registry as its file has it.
func (r *Registry) stored(h state.Home) (*Registry, error) {
	r.Store = ""
	whole := *r
	if len(r.AgentFiles) == 0 {
		return &whole, nil
	}
	text, err := json.Marshal(store{r.AgentFiles}, jsontext.WithIndent("  "))
	if err != nil {
		return nil, err
	}
	text = append(text, '\n')
	r.Store = members.Sum(text)
	path := h.AgentFiles(r.Store)
	if err := durable.WriteFile(path, text); err != nil {
		return nil, fmt.Errorf("can't write the registry's list of the agents' files: %w", err)
	}
	whole.Entries = append(slices.Clip(r.Entries), Entry{Path: path, SHA256: r.Store, Size: int64(len(text)), AddedAt: now()})
	slices.SortFunc(whole.Entries, byPath)
	return &whole, nil
}

// dropUnused removes the stores and the members that the registry in force doesn't name. What stays does no harm.
func (r *Registry) dropUnused(h state.Home) {
	used := []string{h.AgentFiles(r.Store)}
	for _, f := range r.AgentFiles {
		used = append(used, h.AcceptedMembers(f.SHA256))
	}
	for _, pattern := range []string{h.AgentFiles("*"), h.AcceptedMembers("*")} {
		dir, name := filepath.Split(pattern)
		entries, _ := os.ReadDir(dir)
		for _, e := range entries {
			if matched, _ := filepath.Match(name, e.Name()); matched && !slices.Contains(used, dir+e.Name()) {
				_ = os.Remove(dir + e.Name())
			}
		}
	}
}

// acceptedMembers returns a file's members as they were accepted, or nil. They only explain a failure, and decide nothing.
func acceptedMembers(h state.Home, digest string) (list members.List) {
	if text, _, err := readWhole(h.AcceptedMembers(digest)); err != nil || json.Unmarshal(text, &list) != nil {
		return nil
	}
	return list
}

func keepMembers(h state.Home, f members.File) error {
	if !f.Parsed {
		return nil
	}
	text, err := json.Marshal(f.List(), json.Deterministic(true))
	if err != nil {
		return err
	}
	return durable.WriteFile(h.AcceptedMembers(f.SHA256), text)
}
