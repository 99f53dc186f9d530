package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/cli/verifier"
	"github.com/countersign/countersign/daemon/internal/evidence/report"
	"github.com/countersign/countersign/shared/changes"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

var reportWriters = map[string]func(*changes.Report, io.Writer) error{
	"text": (*changes.Report).WriteText, "csv": (*changes.Report).WriteCSV, "json": (*changes.Report).WriteJSON,
}

type reportFlags struct {
	verifier.Flags
	since, until, repo, format, from, checkpoint string
	retired                                      bool
}

func reportCommand(a *app) *cobra.Command {
	var f reportFlags
	cmd := &cobra.Command{
		Use:   "report --since D",
		Short: "List what reached the default branch in a period, exceptions first",
		Long: `List every merge and push that reached a default branch in a period, with its author,
approvers, verdict, agents and cost. Gaps and exceptions come first. It verifies what it
counts, and reads with KIWI_TOKEN, or offline from an export.

D is a date in UTC, an RFC 3339 time, or an age such as 30d. A date in --until is included.
The exit code is 0 whenever a report was made, with or without exceptions.`,
		Example: `  countersign report --since 30d
  countersign report --since 2026-07-01 --until 2026-09-30 --format csv --from chain.jsonl --keys keys.json`,
		Args: console.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error { return a.report(cmd, &f) },
	}
	f.Register(cmd)
	cmd.Flags().StringVar(&f.since, "since", "", "the period starts at `D`")
	cmd.Flags().StringVar(&f.until, "until", "", "the period ends at `D` (default: the chain's end)")
	cmd.Flags().StringVar(&f.repo, "repo", "", "report only on this `[host/]owner/name`, under all of its names")
	cmd.Flags().StringVar(&f.format, "format", "", "write `text|csv|json` (default: text)")
	cmd.Flags().StringVar(&f.from, "from", "", "read the export in this `FILE`, or - for stdin, and ask no server")
	cmd.Flags().StringVar(&f.checkpoint, "checkpoint", "", "the export must match and reach the signed checkpoint in this `FILE`")
	cmd.Flags().BoolVar(&f.retired, "allow-retired-key", false, verifier.RetiredKeyUsage)
	return cmd
}

func (a *app) report(cmd *cobra.Command, f *reportFlags) error {
	query, err := f.query(cmd, a.JSON)
	if err != nil {
		return err
	}
	trust, err := f.ResolveOn(cmd, a.pins)
	switch {
	case errors.Is(err, verifier.ErrNoPins) && f.from == "":
	case errors.Is(err, verifier.ErrNoPins) && f.AllowUnsigned:
		trust.Source = "none"
	case errors.Is(err, verifier.ErrNoPins):
		return errors.New("no keys to verify the export with: give --keys FILE; the control plane publishes them at " + wire.KeysPath)
	case err != nil:
		return err
	}
	scratch, err := report.NewScratch()
	if err != nil {
		return err
	}
	defer scratch.Close()
	made, err := a.makeReport(cmd, f, report.Request{Query: query, Trust: trust.Options, KeySource: trust.Source, Scratch: scratch})
	if err != nil {
		return trust.Attach(err)
	}
	if f.format == "csv" { // which has no place for them
		for _, note := range made.Notes {
			a.Notef("%s", note)
		}
	}
	return reportWriters[f.format](made, a.Stdout)
}

func (a *app) makeReport(cmd *cobra.Command, f *reportFlags, request report.Request) (made *changes.Report, err error) {
	if f.from == "" {
		api, err := a.host.AsUser("a read or admin")
		if err != nil {
			return nil, err
		}
		return request.Online(cmd.Context(), api)
	}
	request.Trust.AllowRetiredKey = f.retired
	if f.checkpoint != "" {
		request.Trust.Checkpoint, err = verifier.ReadCheckpoint(a.Console, f.checkpoint)
		if err != nil {
			return nil, fmt.Errorf("--checkpoint: %w", err)
		}
	}
	chain, err := a.Open(f.from)
	if err != nil {
		return nil, fmt.Errorf("--from: %w", err)
	}
	defer chain.Close()
	return request.FromExport(verifier.Pace(chain, verifier.Room{Reading: 176 << 20, After: 150}))
}

// query checks the flags, and settles the format.
func (f *reportFlags) query(cmd *cobra.Command, asJSON bool) (q changes.Query, err error) {
	// An unset shell variable must not widen the report, or switch a check off.
	for _, name := range []string{"since", "until", "repo", "format", "from", "checkpoint"} {
		if flag := cmd.Flag(name); flag.Changed && pasted(flag.Value.String()) == "" {
			return q, console.Usagef(cmd, "--%s is empty", name)
		}
	}
	if asJSON {
		f.format = cmp.Or(f.format, "json")
	}
	f.format = strings.ToLower(cmp.Or(f.format, "text"))
	repo := pasted(f.repo)
	q.Repo = strings.TrimSuffix(strings.Trim(repo, "/"), ".git")
	if strings.Contains(repo, ":") {
		q.Repo = record.RepoName(repo)
	}
	switch {
	case f.since == "":
		return q, console.Usagef(cmd, "give the period's start, such as --since 30d or --since 2026-07-01")
	case reportWriters[f.format] == nil:
		return q, console.Usagef(cmd, "--format must be text, csv or json")
	case asJSON && f.format != "json":
		return q, console.Usagef(cmd, "--json and --format %s disagree; leave one out", f.format)
	case repo != "" && !strings.Contains(q.Repo, "/"):
		return q, console.Usagef(cmd, "--repo must be owner/name or host/owner/name, such as github.com/acme/shop")
	case f.checkpoint != "" && f.from == "":
		return q, console.Usagef(cmd, "--checkpoint goes with --from; online, the report fetches the newest")
	case f.checkpoint == "-" && f.from == "-":
		return q, console.Usagef(cmd, "only one of --from and --checkpoint can be stdin")
	}
	q.Since, q.Until, err = changes.ParsePeriod(pasted(f.since), pasted(f.until), time.Now())
	if err != nil {
		return q, console.Usagef(cmd, "%v", err)
	}
	return q, nil
}
