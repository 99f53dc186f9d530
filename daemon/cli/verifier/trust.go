package verifier

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/evidence/receipt"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
)

// Flags are the flags that say what a verification trusts.
type Flags struct {
	Keys, Hosts, Org string
	AllowUnsigned    bool
}

// Register adds the flags to cmd.
func (f *Flags) Register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.Keys, "keys", "", "the control plane's key set, a `FILE|URL` (default: the keys that this host pinned)")
	cmd.Flags().StringVar(&f.Org, "org", "", "accept only records of the org with this `ID`")
	cmd.Flags().StringVar(&f.Hosts, "hosts", "", "accept only the hosts in this `FILE`, from \"org hosts list --keys\"")
	cmd.Flags().BoolVar(&f.AllowUnsigned, "allow-unsigned", false, "accept records that the control plane did not sign")
}

// A Trust is what to verify with.
type Trust struct {
	verify.Options
	// Source says where Keys came from.
	Source string
	// ownOrg is set when Org is this host's, and was not asked for.
	ownOrg bool
}

// Pinned is the trust of a host that goes by the keys that it pinned.
var Pinned = Trust{Source: receipt.KeysPinned}

// Pins returns the keys that this host pinned, or [ErrNoPins].
type Pins func() (keyset.Set, error)

// ErrNoPins reports a machine that isn't an enrolled host.
var ErrNoPins = errors.New("no keys are pinned")

// Resolve reads the flags' files. Without --keys it asks pins, and if that fails
// it returns the rest along with the error.
func (f *Flags) Resolve(cmd *cobra.Command, pins Pins) (t Trust, err error) {
	// An unset shell variable must not switch a check off.
	for _, name := range []string{"keys", "org", "hosts"} {
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
			return t, console.Usagef(cmd, "--%s is empty", name)
		}
	}
	if f.Org != "" && !record.ValidID(f.Org) {
		return t, console.Usagef(cmd, "--org must be %s", record.IDRule)
	}
	t.Org, t.AllowUnsigned = f.Org, f.AllowUnsigned
	if f.Hosts != "" {
		t.Hosts, err = readKeys(f.Hosts)
		if err != nil {
			return t, fmt.Errorf("--hosts: %w", err)
		}
	}
	if f.Keys != "" {
		t.Keys, t.Source, err = loadKeys(cmd.Context(), f.Keys)
		if err != nil {
			return t, fmt.Errorf("--keys: %w", err)
		}
		return t, nil
	}
	keys, err := pins()
	if err != nil {
		return t, err
	}
	t.Keys, t.Source = keys, Pinned.Source
	return t, nil
}

// ResolveOn is [Flags.Resolve] that holds the host's pins to the host's org, since one key signs for every org.
func (f *Flags) ResolveOn(cmd *cobra.Command, host Host) (Trust, error) {
	var org string
	t, err := f.Resolve(cmd, func() (keys keyset.Set, err error) {
		keys, org, err = host()
		return keys, err
	})
	if t.Org == "" && org != "" {
		t.Org, t.ownOrg = org, true
	}
	return t, err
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
