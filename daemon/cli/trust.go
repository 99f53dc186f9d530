package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/home"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
)

// trustFlags are the flags that say what a verification trusts.
type trustFlags struct {
	keys, hosts, org string
	allowUnsigned    bool
}

func (f *trustFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.keys, "keys", "", "the control plane's key set, a `FILE|URL` (default: the keys that this host pinned)")
	cmd.Flags().StringVar(&f.org, "org", "", "accept only records of the org with this `ID`")
	cmd.Flags().StringVar(&f.hosts, "hosts", "", "accept only the hosts in this `FILE`, from \"org hosts list --keys\"")
	cmd.Flags().BoolVar(&f.allowUnsigned, "allow-unsigned", false, "accept records that the control plane did not sign")
}

// A trust is what to verify with.
type trust struct {
	verify.Options
	// source says where Keys came from.
	source string
	pinned bool
}

// resolve reads the flags' files. With no --keys on a host that isn't enrolled,
// it returns the rest and [home.ErrNotEnrolled].
func (f *trustFlags) resolve(cmd *cobra.Command) (t trust, err error) {
	// An unset shell variable must not switch a check off.
	for _, name := range []string{"keys", "org", "hosts"} {
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
			return t, usagef(cmd, "--%s is empty", name)
		}
	}
	if f.org != "" && !record.ValidID(f.org) {
		return t, usagef(cmd, "--org must be %s", record.IDRule)
	}
	t.Org, t.AllowUnsigned = f.org, f.allowUnsigned
	if f.hosts != "" {
		if t.Hosts, err = readKeys(f.hosts); err != nil {
			return t, fmt.Errorf("--hosts: %w", err)
		}
	}
	if f.keys != "" {
		if t.Keys, t.source, err = loadKeys(cmd.Context(), f.keys); err != nil {
			return t, fmt.Errorf("--keys: %w", err)
		}
		return t, nil
	}
	e, err := enrolment()
	if err != nil {
		return t, err
	}
	t.Keys, t.source, t.pinned = e.Keys, "pinned by this host", true
	return t, nil
}

func loadKeys(ctx context.Context, from string) (keys keyset.Set, source string, err error) {
	if strings.Contains(from, "://") {
		keys, err = client.FetchKeys(ctx, from)
		address, _, _ := strings.Cut(from, "?") // a query may be a credential
		return keys, "fetched just now from " + address + " (--keys)", err
	}
	keys, err = readKeys(from)
	return keys, "from " + from + " (--keys)", err
}

func readKeys(path string) (keyset.Set, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	keys, err := keyset.Read(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return keys, nil
}

// lacksKey reports a failure that a change of the control plane's key would explain.
func (t trust) lacksKey(err error) bool {
	return t.pinned && verify.RuleOf(err) == verify.RuleUnknownKey
}

// newerPins returns the pinned keys, once the control plane has had the chance to prove a new one.
func (a *app) newerPins(ctx context.Context) (keyset.Set, error) {
	h, err := home.Locate()
	if err != nil {
		return nil, err
	}
	e, err := a.followChain(ctx, h)
	if err != nil {
		return nil, fmt.Errorf("the record is signed by a key that this host has not pinned, and can't pin: %w", err)
	}
	return e.Keys, nil
}

// explain turns a verifier's error into the command's.
func (t trust) explain(err error) error {
	switch rule := verify.RuleOf(err); {
	case rule == "":
		return err
	case t.lacksKey(err):
		return failed(fmt.Errorf("%w\nThe keys are those that this host pinned. If the control plane has a new one, `countersign sync` checks and pins it; for any other, give --keys", err))
	}
	return failed(err)
}

func notEnrolled(err error) bool { return errors.Is(err, home.ErrNotEnrolled) }
