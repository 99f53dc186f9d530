package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/cli/verifier"
	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/host"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/keyset"
)

// An app is what the commands share.
type app struct {
	*console.Console
	host *host.Host
	// noHome is why there is no KOLO_HOME. Commands that only read the chain work without one.
	noHome error
}

func newApp() *app {
	a := &app{Console: console.New(explain)}
	a.host = &host.Host{APIURL: env("KIWI_API_URL"), Invite: env("KIWI_INVITE"), Token: env("KIWI_TOKEN"), Notef: a.Notef, Hashing: a.hashing}
	a.host.CI = a.takeCI()
	a.host.Home, a.noHome = state.Locate()
	durable.OnLockWait = func(path string) {
		a.Notef("waiting for another countersign process, which holds the lock on %s", path)
	}
	return a
}

// onHost makes the RunE of a command that needs KOLO_HOME.
func (a *app) onHost(run func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if a.noHome != nil {
			return a.noHome
		}
		return run(cmd, args)
	}
}

// pinnedKeys is the host's [verifier.Pins].
func (a *app) pinnedKeys() (keyset.Set, error) {
	keys, _, err := a.pins()
	return keys, err
}

// pins is the [verifier.Host].
func (a *app) pins() (keys keyset.Set, org string, err error) {
	e, err := a.host.Home.Enrolment()
	if errors.Is(err, state.ErrNotEnrolled) {
		return nil, "", fmt.Errorf("%w: %w", verifier.ErrNoPins, err)
	}
	if err != nil {
		return nil, "", err
	}
	return e.Keys, e.OrgID, nil
}

// hashing draws a bar while files are hashed, if stderr is a terminal.
func (a *app) hashing() (draw func(done, total int64), wipe func()) {
	if !console.IsTerminal(a.Stderr) || a.HoldsNotes() {
		return nil, func() {}
	}
	const width = 24
	drawn := 0
	draw = func(done, total int64) {
		filled := strings.Repeat("=", int(width*done/max(total, 1)))
		drawn, _ = fmt.Fprintf(a.Stderr, "\rHashing [%-*s] %d of %d MiB", width, filled, done>>20, total>>20)
	}
	return draw, func() {
		if drawn > 0 {
			fmt.Fprintf(a.Stderr, "\r%*s\r", drawn, "")
		}
	}
}

func env(name string) string { return pasted(os.Getenv(name)) }

// pasted trims what surrounds a word that was copied, or read by the shell from
// a saved file: spaces, line ends, and a byte-order mark in any encoding.
func pasted(word string) string {
	return strings.TrimFunc(word, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || r == unicode.ReplacementChar
	})
}

func when(t time.Time) string { return t.UTC().Format(time.RFC3339) }
