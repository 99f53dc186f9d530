package cli

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/host"
	"github.com/countersign/countersign/shared/record"
)

func integrityCommand(a *app) *cobra.Command {
	return console.Group("integrity", "Register this host's policy files, and check them",
		integrityInitCommand(a), integrityUpdateCommand(a), integrityStatusCommand(a))
}

func integrityInitCommand(a *app) *cobra.Command {
	var dryRun, force bool
	cmd := &cobra.Command{
		Use: "init", Short: "Hash the files that integrity.paths matches, and sign the registry", Args: console.Takes(),
		RunE: a.onHost(func(cmd *cobra.Command, _ []string) error {
			change, err := a.host.InitRegistry(cmd.Context(), force, dryRun)
			if err != nil {
				return err
			}
			if dryRun {
				return a.reportRegistryPlan(change)
			}
			return a.reportRegistryChange(change)
		}),
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list the files, and write nothing")
	cmd.Flags().BoolVar(&force, "force", false, "replace the registry, accepting every file as it is now")
	return cmd
}

func (a *app) reportRegistryPlan(plan host.RegistryChange) error {
	var paths, lines []string
	for _, e := range plan.Registry.Entries {
		paths, lines = append(paths, e.Path), append(lines, escape.Line(e.Path))
	}
	a.noteUnmatchedPatterns(plan)
	a.Notef("%s would be registered; nothing was written", escape.Count(len(paths), "file"))
	return a.Report(map[string]any{"files": paths}, strings.Join(lines, "\n"))
}

func (a *app) noteUnmatchedPatterns(c host.RegistryChange) {
	for _, pattern := range c.Unmatched {
		a.Notef("the pattern %q matches no file", pattern)
	}
}

func (a *app) reportRegistryChange(c host.RegistryChange) error {
	a.noteUnmatchedPatterns(c)
	var text strings.Builder
	for _, f := range c.Files {
		fmt.Fprintf(&text, "%-7s %s%s\n", f.Change, escape.Line(f.Path), membersText(f.Members))
	}
	if len(c.Files) == 0 {
		text.WriteString("No entry changed.\n")
	}
	fmt.Fprintf(&text, "%s registered, policy %s", escape.Count(c.Registry.Count(), "file"), c.PolicyHash)
	return a.Report(map[string]any{
		"changes": c.Files, "file_count": c.Registry.Count(),
		"policy_hash": c.PolicyHash, "registry_digest": c.Registry.Digest(),
	}, text.String())
}

// membersText has a line for each member, and one for each of its values. Each starts with a newline.
func membersText(changes []host.MemberChange) string {
	var b strings.Builder
	for _, c := range changes {
		fmt.Fprintf(&b, "\n  %s %s", escape.Line(c.Member), c.Change)
		if c.From != "" {
			fmt.Fprintf(&b, "\n    - %s", escape.Line(c.From))
		}
		if c.To != "" {
			fmt.Fprintf(&b, "\n    + %s", escape.Line(c.To))
		}
	}
	return b.String()
}

func integrityUpdateCommand(a *app) *cobra.Command {
	var remove bool
	cmd := &cobra.Command{
		Use: "update [--remove] PATH...", Short: "Accept a change to a policy file, add one or drop one",
		RunE: a.onHost(func(cmd *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return console.Usagef(cmd, "missing PATH")
			}
			change, err := a.host.UpdateRegistry(cmd.Context(), paths, remove)
			if err != nil {
				return err
			}
			return a.reportRegistryChange(change)
		}),
	}
	cmd.Flags().BoolVar(&remove, "remove", false, "drop the paths from the registry")
	return cmd
}

func integrityStatusCommand(a *app) *cobra.Command {
	var unregistered bool
	cmd := &cobra.Command{
		Use: "status", Short: "Check every registered file now; exit 3 on a failure", Args: console.Takes(),
		RunE: a.onHost(func(cmd *cobra.Command, _ []string) error {
			// Nearly all that a check allocates lives to its end, so collecting early frees nothing.
			debug.SetGCPercent(400)
			status, err := a.host.PolicyStatus(cmd.Context(), unregistered)
			if status == nil {
				return err
			}
			for _, p := range status.Elsewhere {
				a.Notef("%v; that stops work in its own repository only", p)
			}
			if status.StalePatterns {
				a.Notef("integrity.paths differs from the registry's patterns, and has no effect until `countersign integrity init --force`")
			}
			return errors.Join(err, a.Report(status, statusText(status)))
		}),
	}
	cmd.Flags().BoolVar(&unregistered, "unregistered", false, "also list files that match the registry's patterns and aren't in it")
	return cmd
}

func statusText(s *host.PolicyStatus) string {
	var b strings.Builder
	switch s.State {
	case record.IntegrityOK:
		fmt.Fprintf(&b, "ok: %s unchanged, policy %s", escape.Count(s.FileCount, "file"), s.PolicyHash)
	case record.IntegrityUnconfigured:
		b.WriteString("unconfigured: no policy files are registered; set integrity.paths in config.json5, then run `countersign integrity init`")
	default:
		fmt.Fprintf(&b, "%s: %s", s.State, escape.Count(len(s.Problems), "problem"))
	}
	for _, d := range s.Differences {
		fmt.Fprintf(&b, "\n%s%s", escape.Line(d.Path), membersText(d.Members))
	}
	if s.Unregistered != nil {
		fmt.Fprintf(&b, "\n%s", escape.Count(len(s.Unregistered), "unregistered file"))
	}
	for _, path := range s.Unregistered {
		fmt.Fprintf(&b, "\n  %s", escape.Line(path))
	}
	return b.String()
}
