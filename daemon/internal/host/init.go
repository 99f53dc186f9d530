package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/project"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/daemon/internal/toolchain"
	"github.com/countersign/countersign/shared/record"
)

// ErrNoGuardFound reports a project whose files don't say how to test it.
var ErrNoGuardFound = errors.New("found no tests to run in the files that git would check out, so nothing was written")

// An InitResult is the project file as [Host.Init] left it.
type InitResult struct {
	File    string `json:"file"`
	Created bool   `json:"created"`
	// Written names the members that got a value.
	Written []string `json:"written"`
	Org     string   `json:"org"`
	API     string   `json:"api"`
	Keys    []string `json:"keys"`
	Guard   string   `json:"guard"`
	// GuardFrom are the files that the guard was worked out from, if it was.
	GuardFrom []string `json:"guard_from"`
	Network   []string `json:"network"`
	// Gate is nil unless it was asked for.
	Gate *project.Gate `json:"gate,omitzero"`
}

// Init writes the project file of the repository around the current folder. A file that is
// there gets only the guard, if one is given, or else the members that it lacks. With a release, it sets the gate up too.
func (h *Host) Init(ctx context.Context, guard *string, release *project.Release) (*InitResult, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, fmt.Errorf("can't find the current folder: %w", err)
	}
	top, err := git.Top(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("the project file belongs in a git work tree; go to one, or run `git init` (%w)", err)
	}
	file, err := project.Open(top)
	if err != nil {
		return nil, err
	}
	result := &InitResult{File: file.Path, Created: !file.Exists}
	set := func(member string, value any) error {
		result.Written = append(result.Written, member)
		return file.Set(member, value)
	}

	if release != nil {
		result.Gate, err = project.PlanGate(ctx, top, *release)
		if err != nil {
			return nil, err
		}
	}
	wanted, err := chooseGuard(ctx, top, file.Guard, guard, result)
	if err == nil && (guard == nil || !file.Exists || release != nil) {
		err = h.fillTrust(ctx, file.Project, set)
	}
	if err == nil && wanted != file.Guard {
		err = set("guard", wanted)
	}
	if err == nil && (guard == nil || !file.Exists) && file.Network == nil {
		err = fillNetwork(ctx, top, set)
	}
	if err == nil && release != nil && !slices.Contains(file.Gate.Fleets, project.GateFleet) {
		err = set("gate.fleets", append(file.Gate.Fleets, project.GateFleet))
	}
	// The gate's workflow tests every head, so agent work that left no record needn't pass untested.
	if err == nil && release != nil && file.Gate.Test == "" {
		err = set("gate.test", record.TestHead)
	}
	if err == nil && release != nil {
		err = result.Gate.Save(top)
	}
	if err == nil && len(result.Written) > 0 {
		err = file.Save()
	}
	if err != nil {
		return nil, err
	}
	if kept, err := git.Unignored(ctx, top, state.ProjectFile); err == nil && len(kept) == 0 {
		h.Notef("git ignores %[1]s, and check needs it committed; add it with `git add -f %[1]s`", state.ProjectFile)
	}
	result.Org, result.API, result.Keys, result.Guard = file.Org, file.API, file.Keys, file.Guard
	result.Network = file.Network
	return result, nil
}

// fillNetwork lists the forges that the project's builds fetch from, if there are any.
func fillNetwork(ctx context.Context, top string, set func(member string, value any) error) error {
	files, err := git.Unignored(ctx, top)
	if err != nil {
		return err
	}
	origin, err := git.History{Dir: top}.Remote(ctx)
	if err != nil {
		return err
	}
	if hosts := project.FindHosts(top, files, origin, toolchain.GoPrivate(os.Environ(), top)); len(hosts) > 0 {
		return set("network", hosts)
	}
	return nil
}

func chooseGuard(ctx context.Context, top, present string, given *string, result *InitResult) (guard string, err error) {
	if given != nil {
		return *given, project.CheckGuard(*given)
	}
	if present != "" {
		return present, nil
	}
	files, err := git.Unignored(ctx, top)
	if err != nil {
		return "", err
	}
	guard, result.GuardFrom = project.FindGuard(top, files)
	if project.CheckGuard(guard) != nil {
		return "", ErrNoGuardFound
	}
	return guard, nil
}

// fillTrust sets those of org, api and keys that p lacks. It never mixes one control plane's with another's.
func (h *Host) fillTrust(ctx context.Context, p state.Project, set func(member string, value any) error) error {
	complete := p.Org != "" && p.API != "" && len(p.Keys) > 0
	if _, err := h.Home.Enrolment(); complete && err != nil {
		return nil //nolint:nilerr // there is nothing to add, and nothing at hand to compare
	}
	own, err := h.trust(ctx)
	if err != nil {
		return err
	}
	unlisted := slices.DeleteFunc(slices.Clone(own.Keys), func(key string) bool { return slices.Contains(p.Keys, key) })
	switch {
	case p.Org != "" && p.Org != own.Org, p.API != "" && p.API != own.API:
		h.Notef("%s names another org or address than this host's (%s at %s), so org, api and keys were left as they are",
			state.ProjectFile, own.Org, own.API)
		return nil
	case len(own.Keys) == 0:
		h.Notef("the control plane signs nothing yet, so there are no keys to pin; check needs them")
	case len(p.Keys) > 0 && len(unlisted) > 0:
		h.Notef("this host has also pinned %q; to have check believe that, add it to keys, unless a listed key named it", unlisted)
	}
	if p.Org == "" {
		err = set("org", own.Org)
	}
	if p.API == "" && err == nil {
		err = set("api", own.API)
	}
	if len(p.Keys) == 0 && len(own.Keys) > 0 && err == nil {
		err = set("keys", own.Keys)
	}
	return err
}

// trust returns the org, address and newest key of the host's enrolment, or else those that the user's token leads to.
func (h *Host) trust(ctx context.Context) (state.Project, error) {
	e, err := h.Home.Enrolment()
	if errors.Is(err, state.ErrNotEnrolled) {
		e, err = h.askAsUser(ctx)
	} else if err == nil {
		h.noteOtherURL(e)
	}
	if err != nil {
		return state.Project{}, err
	}
	p := state.Project{Org: e.OrgID, API: e.APIURL}
	if key, ok := h.keyInUse(e); ok {
		p.Keys = []string{key.X()}
	}
	return p, nil
}

// askAsUser learns what an enrolment would say of the control plane.
func (h *Host) askAsUser(ctx context.Context) (*state.Enrolment, error) {
	var unset []string
	if h.APIURL == "" {
		unset = append(unset, "KIWI_API_URL")
	}
	if h.Token == "" {
		unset = append(unset, "KIWI_TOKEN")
	}
	if len(unset) > 0 {
		return nil, fmt.Errorf("can't tell the org and its keys, so nothing was written: %w, and %s; set that, or enrol",
			state.ErrNotEnrolled, "there is no "+strings.Join(unset, " and no "))
	}
	api, err := h.connect(h.Token)
	if err != nil {
		return nil, err
	}
	who, err := api.Whoami(ctx)
	if err != nil {
		return nil, err
	}
	e := &state.Enrolment{APIURL: api.URL()}
	e.OrgID = who.OrgID
	e.Keys, err = api.Keys(ctx)
	return e, err
}
