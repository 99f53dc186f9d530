package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/integrity"
	"github.com/countersign/countersign/daemon/internal/state"
)

func integrityCommand(a *app) *cobra.Command {
	return console.Group("integrity", "Register this host's policy files, and check them",
		integrityInitCommand(a), integrityUpdateCommand(a), integrityStatusCommand(a))
}

func integrityInitCommand(a *app) *cobra.Command {
	var dryRun, force bool
	cmd := &cobra.Command{
		Use: "init", Short: "Hash the files that integrity.paths matches, and sign the registry", Args: console.Takes(),
		RunE: inHome(func(cmd *cobra.Command, h state.Home) error {
			settings, err := state.LoadSettings(h.ConfigFile())
			if err != nil {
				return err
			}
			if dryRun {
				return a.planRegistry(cmd.Context(), h, settings.Integrity.Paths)
			}
			options, done := a.hashProgress()
			change, err := integrity.Init(cmd.Context(), h, settings.Integrity.Paths, force, options)
			if done(); err != nil {
				return err
			}
			return a.reportRegistryChange(change)
		}),
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list the files, and write nothing")
	cmd.Flags().BoolVar(&force, "force", false, "replace the registry, accepting every file as it is now")
	return cmd
}

func (a *app) planRegistry(ctx context.Context, h state.Home, patterns []string) error {
	plan, err := integrity.Plan(ctx, h, patterns)
	if err != nil {
		return err
	}
	var paths, lines []string
	for _, e := range plan.Registry.Entries {
		paths, lines = append(paths, e.Path), append(lines, escape.Line(e.Path))
	}
	a.noteUnmatchedPatterns(plan)
	a.Notef("%s would be registered; nothing was written", count(len(paths), "file"))
	return a.Report(map[string]any{"files": paths}, strings.Join(lines, "\n"))
}

func (a *app) noteUnmatchedPatterns(c integrity.Change) {
	for _, pattern := range c.Unmatched {
		a.Notef("the pattern %q matches no file", pattern)
	}
}

func (a *app) reportRegistryChange(c integrity.Change) error {
	a.noteUnmatchedPatterns(c)
	var text strings.Builder
	for _, f := range c.Files {
		fmt.Fprintf(&text, "%-7s %s\n", f.Change, escape.Line(f.Path))
	}
	if len(c.Files) == 0 {
		text.WriteString("No entry changed.\n")
	}
	fmt.Fprintf(&text, "%s registered, policy %s", count(len(c.Registry.Entries), "file"), c.PolicyHash)
	return a.Report(map[string]any{
		"changes": c.Files, "file_count": len(c.Registry.Entries),
		"policy_hash": c.PolicyHash, "registry_digest": c.Registry.Digest(),
	}, text.String())
}

func integrityUpdateCommand(a *app) *cobra.Command {
	var remove bool
	cmd := &cobra.Command{
		Use: "update [--remove] PATH...", Short: "Accept a change to a policy file, add one or drop one",
		RunE: func(cmd *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return console.Usagef(cmd, "missing PATH")
			}
			h, err := state.Locate()
			if err != nil {
				return err
			}
			var change integrity.Change
			if remove {
				change, err = integrity.Remove(h, paths)
			} else {
				options, done := a.hashProgress()
				change, err = integrity.Update(cmd.Context(), h, paths, options)
				done()
			}
			if problem, ok := errors.AsType[integrity.Problem](err); ok && problem.Kind != integrity.KindSettings {
				return gateError(integrity.Result{Problems: []integrity.Problem{problem}}.Err())
			} else if err != nil {
				return err
			}
			return a.reportRegistryChange(change)
		},
	}
	cmd.Flags().BoolVar(&remove, "remove", false, "drop the paths from the registry")
	return cmd
}
