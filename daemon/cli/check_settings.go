package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/evidence/mergegate"
	"github.com/countersign/countersign/daemon/internal/redact"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record"
)

// setUpGate takes each setting from its flag or variable, else from the base's project file, else from this host's enrolment.
// unchecked names what it had to take on trust.
func (a *app) setUpGate(f *checkFlags, cmd *cobra.Command, target *mergegate.Target) (gate mergegate.Gate, unchecked []string, err error) {
	project, err := target.Project(cmd.Context())
	if err != nil {
		return gate, nil, err
	}
	missing := func(name string) error {
		switch {
		case project != nil:
			return console.Usagef(cmd, "--%s is required, since the base's %s has no %q", name, state.ProjectFile, name)
		case target.Base.Commit == "":
			return console.Usagef(cmd, "--%s is required, since there is no base to read %s from; give it, or --base REF", name, state.ProjectFile)
		}
		return console.Usagef(cmd, "--%s is required until the base has a %s, which `countersign init` writes", name, state.ProjectFile)
	}
	settings := cmp.Or(project, &state.Project{})
	enrolment, noEnrolment := a.host.Home.Enrolment()
	enrolled := func(name string) (*state.Enrolment, error) {
		if errors.Is(noEnrolment, state.ErrNotEnrolled) {
			return nil, missing(name)
		}
		return enrolment, noEnrolment
	}

	trust, err := f.trust.Resolve(cmd, func() (keyset.Set, error) {
		if len(settings.Keys) > 0 {
			return projectKeys(settings.Keys)
		}
		e, err := enrolled("keys")
		if err != nil {
			return nil, err
		}
		return e.Keys, nil
	})
	if err != nil {
		return gate, nil, err
	}
	gate = mergegate.Gate{Terms: f.terms, Org: cmp.Or(trust.Org, settings.Org), Keys: trust.Keys, Hosts: trust.Hosts}
	if gate.Org == "" {
		e, err := enrolled("org")
		if err != nil {
			return gate, nil, err
		}
		gate.Org = e.OrgID
	}

	if len(f.terms.Fleets) == 0 {
		gate.Terms.Fleets = settings.Gate.Fleets
	}
	gate.Terms.Test = settings.Gate.Test
	gate.Terms.Guard, gate.Terms.Suite = cmp.Or(f.terms.Guard, settings.Guard), settings.Suite
	// At a person's own host the verdict is advice to the one who wrote the file. Elsewhere it may let a merge through,
	// and so may a pull request's anywhere, unless it only reports.
	advice := noEnrolment == nil && !enrolment.Ephemeral && env("CI")+env("GITHUB_ACTIONS") == "" && (f.pull == "" || f.reportOnly)
	if gate.Terms.Guard == "" && project == nil && advice {
		own, err := target.OwnProject(cmd.Context())
		if err != nil {
			return gate, nil, err
		}
		if own != nil {
			gate.Terms.Guard, gate.Terms.Suite = own.Guard, own.Suite
			unchecked = append(unchecked, fmt.Sprintf("whether %q is the right guard, since it is from the commit's own %s and no base's",
				record.Shorten(redact.String(own.Guard), 300), state.ProjectFile))
		}
	}
	if strings.TrimSpace(gate.Terms.Guard) == "" {
		return gate, nil, missing("guard")
	}

	// A host keeps to the address where it enrolled, whatever a repository says.
	if a.host.APIURL == "" && errors.Is(noEnrolment, state.ErrNotEnrolled) && settings.API != "" {
		if _, err := client.New(settings.API, ""); err != nil {
			return gate, nil, fmt.Errorf("the base's %s, api: %w", state.ProjectFile, err)
		}
		a.host.APIURL = settings.API
	}
	gate.API, err = a.host.AsGate(cmd.Context(), gate.Org)
	return gate, unchecked, err
}

func projectKeys(values []string) (keys keyset.Set, err error) {
	for i, x := range values {
		key, err := keyset.FromX(x)
		if err != nil {
			return nil, fmt.Errorf("the base's %s, key %d: %w; it must be the \"x\" of a key in the control plane's key set",
				state.ProjectFile, i+1, err)
		}
		keys = append(keys, key)
	}
	return keys, nil
}
