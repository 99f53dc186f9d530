package cli

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/integrity"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

func integrityStatusCommand(a *app) *cobra.Command {
	var unregistered bool
	cmd := &cobra.Command{
		Use: "status", Short: "Check every registered file now; exit 3 on a failure", Args: console.Takes(),
		RunE: inHome(func(cmd *cobra.Command, h state.Home) error {
			// Nearly all that a check allocates lives to its end, so collecting early frees nothing.
			debug.SetGCPercent(400)
			return a.integrityStatus(cmd.Context(), h, unregistered)
		}),
	}
	cmd.Flags().BoolVar(&unregistered, "unregistered", false, "also list files that match the registry's patterns and aren't in it")
	return cmd
}

type integrityReport struct {
	State          string              `json:"integrity"`
	FileCount      int                 `json:"file_count"`
	PolicyHash     string              `json:"policy_hash,omitzero"`
	RegistryDigest string              `json:"registry_digest,omitzero"`
	Problems       []integrity.Problem `json:"problems"`
	Unregistered   []string            `json:"unregistered,omitzero"`
}

// integrityStatus fails under KOLO_INTEGRITY=warn too: that lets work start,
// and doesn't make the files sound.
func (a *app) integrityStatus(ctx context.Context, h state.Home, listUnregistered bool) error {
	result, err := a.checkIntegrity(ctx, h)
	if err != nil {
		return err
	}
	report := integrityReport{State: result.State, Problems: result.Problems}
	var walkErr error
	if r := result.Registry; r != nil {
		report.FileCount, report.RegistryDigest = len(r.Entries), r.Digest()
		_, report.PolicyHash = integrity.Policy(result.Files, integrity.RootsOf(h, ""))
		if settings, err := state.LoadSettings(h.ConfigFile()); err != nil {
			a.Notef("%v", err)
		} else if paths := settings.Integrity.Paths; len(paths) > 0 && !slices.Equal(paths, r.Patterns) {
			a.Notef("integrity.paths differs from the registry's patterns, and has no effect until `countersign integrity init --force`")
		}
		if listUnregistered {
			var paths []string
			if paths, walkErr = r.Unregistered(ctx, h); walkErr == nil {
				report.Unregistered = append([]string{}, paths...)
			}
		}
	}
	return errors.Join(gateError(result.Err()), walkErr, a.Report(report.printable(), report.text()))
}

// printable returns r with the names that JSON can't hold escaped.
func (r integrityReport) printable() integrityReport {
	r.Problems, r.Unregistered = slices.Clone(r.Problems), slices.Clone(r.Unregistered)
	escape := func(s *string) {
		if !utf8.ValidString(*s) {
			*s = strconv.Quote(*s)
		}
	}
	for i := range r.Problems {
		escape(&r.Problems[i].Path)
		escape(&r.Problems[i].Cause)
	}
	for i := range r.Unregistered {
		escape(&r.Unregistered[i])
	}
	return r
}

func (r integrityReport) text() string {
	var b strings.Builder
	switch r.State {
	case record.IntegrityOK:
		fmt.Fprintf(&b, "ok: %s unchanged, policy %s", count(r.FileCount, "file"), r.PolicyHash)
	case record.IntegrityUnconfigured:
		fmt.Fprintf(&b, "unconfigured: %v", integrity.ErrUnconfigured)
	default:
		fmt.Fprintf(&b, "%s: %s", r.State, count(len(r.Problems), "problem"))
	}
	if r.Unregistered != nil {
		fmt.Fprintf(&b, "\n%s", count(len(r.Unregistered), "unregistered file"))
	}
	for _, path := range r.Unregistered {
		fmt.Fprintf(&b, "\n  %s", escape.Line(path))
	}
	return b.String()
}
