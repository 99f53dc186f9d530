package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/host"
	"github.com/countersign/countersign/daemon/internal/state"
)

func initCommand(a *app) *cobra.Command {
	var guard string
	cmd := &cobra.Command{
		Use:   "init [--guard CMD]",
		Short: "Write the project file, so that run, test and check need no flags",
		Long: `Write .countersign.json5 at the top of this repository. The org, address and keys are
those of this host's enrolment, or else of KIWI_API_URL and KIWI_TOKEN. The guard is
worked out from the project's files.

A file that is there keeps its values and comments: it gets what it lacks or, with
--guard, only that.`,
		Example: `  countersign init
  countersign init --guard 'npm ci && npm test'`,
		Args: console.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			var given *string
			if cmd.Flag("guard").Changed {
				given = &guard
			}
			result, err := a.host.Init(cmd.Context(), given)
			if err != nil {
				return err
			}
			return a.Report(result, describeInit(result))
		},
	}
	cmd.Flags().StringVar(&guard, "guard", "", "the shell `CMD` that checks a job's result (default: found from the project's files)")
	return cmd
}

func describeInit(r *host.InitResult) string {
	var text strings.Builder
	switch file := escape.Line(r.File); {
	case r.Created:
		fmt.Fprintf(&text, "Wrote %s\n", file)
	case len(r.Written) > 0:
		fmt.Fprintf(&text, "Set %s in %s\n", strings.Join(r.Written, ", "), file)
	default:
		fmt.Fprintf(&text, "%s needs no change\n", file)
	}
	if r.Org != "" && r.API != "" {
		fmt.Fprintf(&text, "  org    %s at %s, %s\n", escape.Line(r.Org), escape.Line(r.API), escape.Count(len(r.Keys), "key"))
	}
	fmt.Fprintf(&text, "  guard  %s", escape.Line(r.Guard))
	if len(r.GuardFrom) > 0 {
		fmt.Fprintf(&text, "\n         found from %s; `countersign init --guard CMD` sets another", escape.Line(strings.Join(r.GuardFrom, ", ")))
	}
	if slices.Contains(r.Written, "network") {
		fmt.Fprintf(&text, "\n  network %s", escape.Line(strings.Join(r.Network, ", ")))
		text.WriteString("\n         the build fetches from there; a job can also send data there, so take out what it can do without")
	}
	switch {
	case r.Created:
		fmt.Fprintf(&text, "\nNext, try the guard with `countersign test`. Then commit %s and have it merged.", state.ProjectFile)
	case len(r.Written) > 0:
		text.WriteString("\nNext, commit the change and have it merged. Until then, jobs go by the reviewed commit's copy if it has one.")
	}
	return text.String()
}
