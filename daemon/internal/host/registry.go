package host

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/countersign/countersign/daemon/internal/integrity"
	"github.com/countersign/countersign/daemon/internal/integrity/members"
	"github.com/countersign/countersign/daemon/internal/state"
)

// A RegistryChange is what an init or an update did, or would do.
type RegistryChange = integrity.Change

// A MemberChange is how one member of a settings file differs.
type MemberChange = members.Change

// InitRegistry registers the files that integrity.paths matches. A dry run writes nothing.
func (h *Host) InitRegistry(ctx context.Context, force, dryRun bool) (RegistryChange, error) {
	settings, err := state.LoadSettings(h.Home.ConfigFile())
	if err != nil {
		return RegistryChange{}, err
	}
	if dryRun {
		return integrity.Plan(ctx, h.Home, settings.Integrity.Paths)
	}
	options, end := h.hashing()
	defer end()
	return integrity.Init(ctx, h.Home, settings.Integrity.Paths, force, options)
}

// UpdateRegistry accepts files as they are now, or drops them. A registry that can't be trusted is a [GateError].
func (h *Host) UpdateRegistry(ctx context.Context, paths []string, remove bool) (change RegistryChange, err error) {
	if remove {
		change, err = integrity.Remove(h.Home, paths)
	} else {
		options, end := h.hashing()
		change, err = integrity.Update(ctx, h.Home, paths, options)
		end()
	}
	if problem, ok := errors.AsType[integrity.Problem](err); ok && problem.Kind != integrity.KindSettings {
		err = GateError{integrity.Result{Problems: []integrity.Problem{problem}}.Err()}
	}
	return change, err
}

// A PolicyStatus is what [Host.PolicyStatus] found. Names that aren't UTF-8 are quoted.
type PolicyStatus struct {
	State          string              `json:"integrity"`
	FileCount      int                 `json:"file_count"`
	PolicyHash     string              `json:"policy_hash,omitzero"`
	RegistryDigest string              `json:"registry_digest,omitzero"`
	Problems       []integrity.Problem `json:"problems"`
	Unregistered   []string            `json:"unregistered,omitzero"`
	// Differences say how the settings files among Problems have changed.
	Differences []integrity.FileDifference `json:"differences,omitzero"`
	// Elsewhere are the problems of other repositories' personal files, which stop nothing here.
	Elsewhere []integrity.Problem `json:"elsewhere,omitzero"`
	// StalePatterns is set when integrity.paths has changed since the registry was made.
	StalePatterns bool `json:"-"`
}

// PolicyStatus checks every registered file. A failure gives a status and a [GateError],
// under KOLO_INTEGRITY=warn too: that lets work start, and doesn't make the files sound.
func (h *Host) PolicyStatus(ctx context.Context, listUnregistered bool) (*PolicyStatus, error) {
	result, err := h.checkPolicy(ctx, nil)
	if err != nil {
		return nil, err
	}
	if len(result.Problems) > 0 {
		err = GateError{result.Err()}
	}
	status := &PolicyStatus{State: result.State, Differences: result.Differences, Elsewhere: result.Elsewhere(ctx, h.Home)}
	for _, p := range result.Problems {
		status.Problems = append(status.Problems, integrity.Problem{Path: printable(p.Path), Kind: p.Kind, Cause: printable(p.Cause)})
	}
	registry := result.Registry
	if registry == nil {
		return status, err
	}
	status.FileCount, status.RegistryDigest = registry.Count()-result.LeftOut(), registry.Digest()
	_, status.PolicyHash = integrity.Policy(result.Files, integrity.RootsOf(h.Home, ""))
	settings, settingsErr := state.LoadSettings(h.Home.ConfigFile())
	if settingsErr != nil {
		h.Notef("%v", settingsErr)
	}
	status.StalePatterns = len(settings.Integrity.Paths) > 0 && !slices.Equal(settings.Integrity.Paths, registry.Patterns)
	if !listUnregistered {
		return status, err
	}
	paths, walkErr := registry.Unregistered(ctx, h.Home)
	if walkErr != nil {
		return status, errors.Join(err, walkErr)
	}
	status.Unregistered = make([]string, len(paths))
	for i, path := range paths {
		status.Unregistered[i] = printable(path)
	}
	return status, err
}

func printable(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	return strconv.Quote(s)
}
