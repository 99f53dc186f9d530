package integrity

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/integrity/members"
	"github.com/countersign/countersign/daemon/internal/state"
)

// A change is staged, logged and then renamed into place, all under one lock.
// The audit event is what commits it: after a crash, recoverChange installs a staged
// registry that the log names and drops any other. So no registry is ever in
// force unlogged, and a crash never looks like an older registry put back.

const lockName = "integrity"

// commit signs c's registry and puts it in force. The caller holds the lock.
func commit(h state.Home, c *Change, key []byte, action string, detail map[string]any) error {
	r := c.Registry
	whole, err := r.stored(h)
	if err != nil {
		return err
	}
	whole.sign(key)
	r.Signature, r.digest = whole.Signature, whole.digest
	text, err := json.Marshal(whole, jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	if len(text) >= maxRegistry {
		return fmt.Errorf("%d files are more than a registry holds; narrow integrity.paths", len(r.Entries))
	}
	if err := durable.WriteFile(h.NextRegistry(), append(text, '\n')); err != nil {
		return fmt.Errorf("can't write the registry: %w", err)
	}
	_, c.PolicyHash = Policy(r.Files(), RootsOf(h, ""))
	detail["registry_digest"], detail["policy_hash"], detail["file_count"] = r.Digest(), c.PolicyHash, r.Count()
	detail["change_count"], detail["changes"] = len(c.Files), clipList(withoutValues(c.Files))
	if _, err := audit.Open(h.Audit()).Append(audit.ByOperator(action, audit.OK, detail)); err != nil {
		_, _ = recoverChange(h) // the event may be on disk all the same; the next command recovers too
		return fmt.Errorf("the registry changes only once the audit log has the change: %w", err)
	}
	if err := install(h); err != nil {
		return err
	}
	r.dropUnused(h)
	return nil
}

// withoutValues leaves only the names of the members that changed, since a log is handed to others.
func withoutValues(files []FileChange) []FileChange {
	files = slices.Clone(files)
	for i, f := range files {
		files[i].Members = nil
		for _, m := range f.Members[:min(len(f.Members), 20)] {
			files[i].Members = append(files[i].Members, members.Change{Member: m.Member, Change: m.Change})
		}
	}
	return files
}

func install(h state.Home) error {
	if err := os.Rename(h.NextRegistry(), h.Registry()); err != nil {
		return fmt.Errorf("can't put the new registry in place: %w", err)
	}
	return durable.SyncDir(h.Integrity())
}

// recoverChange ends a change that a crash cut short, and returns its action if that
// put it in force. The caller holds the lock.
func recoverChange(h state.Home) (finished string, err error) {
	durable.RemoveLeftovers(h.Integrity(), time.Now())
	staged, err := read(h, h.NextRegistry())
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if problem, ok := errors.AsType[Problem](err); ok && problem.Kind == KindKey {
		return "", nil // this process has the wrong key, and can't judge
	}
	if err == nil {
		last, err := newestChange(h)
		if err != nil {
			return "", err
		}
		if last != nil && last.Digest == staged.Digest() {
			return last.Action, install(h)
		}
	}
	return "", os.Remove(h.NextRegistry())
}

// loadRecovered is [Load], but waits for a change under way and finishes one that
// crashed. A sound or unconfigured host takes no lock, so it may be read-only.
func loadRecovered(h state.Home) (*Registry, error) {
	_, stagedErr := os.Lstat(h.NextRegistry())
	r, err := Load(h)
	if stagedErr != nil && (err == nil || errors.Is(err, ErrUnconfigured)) {
		return r, err
	}
	unlock, lockErr := h.Lock(lockName)
	if lockErr != nil && err != nil {
		return nil, err
	} else if lockErr != nil {
		return nil, lockErr
	}
	defer unlock()
	if _, err := recoverChange(h); err != nil {
		return nil, err
	}
	return Load(h)
}

// change runs edit under the lock, and logs a failure. finished is recoverChange's.
func change(h state.Home, action string, edit func(finished string) (Change, error)) (Change, error) {
	unlock, err := h.Lock(lockName)
	if err != nil {
		return Change{}, err
	}
	defer unlock()
	var c Change
	finished, err := recoverChange(h)
	if err == nil {
		c, err = edit(finished)
	}
	if err != nil {
		// The caller hears of the first error, whether or not the log takes this.
		_, _ = audit.Open(h.Audit()).Append(audit.ByOperator(action, audit.Failed, map[string]string{"error": err.Error()}))
	}
	return c, err
}
