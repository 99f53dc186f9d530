package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/escape"
)

func auditCommand(a *app) *cobra.Command {
	return console.Group("audit", "Check, read and add to this host's audit log",
		auditVerifyCommand(a), auditTailCommand(a), auditAppendCommand(a), auditAcknowledgeCommand(a))
}

func auditVerifyCommand(a *app) *cobra.Command {
	var month, dir string
	var anchored bool
	var flags anchoredFlags
	cmd := &cobra.Command{
		Use: "verify", Short: "Check that the log has not been changed", Args: console.Takes(),
		Long: `Check that each line of the log follows from the one before, and name the first that
doesn't. Whoever can write KOLO_HOME can rewrite the whole log, so --anchored also compares
it with the org's chain, reading with KIWI_TOKEN or else this host's token.`,
		Example: "  countersign audit verify --anchored\n" +
			"  countersign audit verify --anchored --dir copy/audit --host ID --keys keys.json --org acme",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkAuditFlags(cmd, month, dir, anchored); err != nil {
				return err
			}
			if dir == "" && a.noHome != nil {
				return a.noHome
			}
			if anchored {
				return a.verifyAnchored(cmd, dir, &flags)
			}
			report, err := a.verifyAudit(dir, month)
			if err != nil {
				return failed{err}
			}
			return a.reportAudit(report)
		},
	}
	cmd.Flags().StringVar(&month, "month", "", "check only the month `YYYY-MM`, and its links to its neighbours")
	cmd.Flags().StringVar(&dir, "dir", "", "check the copy of an audit `FOLDER`, not this host's log")
	cmd.Flags().BoolVar(&anchored, "anchored", false, "compare the log with the heads that are sealed in the org's chain")
	flags.register(cmd)
	return cmd
}

func (a *app) verifyAudit(dir, month string) (audit.Report, error) {
	if dir == "" && month == "" {
		return a.host.VerifyAudit()
	}
	return audit.Verify(cmp.Or(dir, a.host.Home.Audit()), audit.Options{Month: month})
}

func checkAuditFlags(cmd *cobra.Command, month, dir string, anchored bool) error {
	for _, name := range anchoredOnly {
		if flag := cmd.Flag(name); flag.Changed && !anchored {
			return console.Usagef(cmd, "--%s needs --anchored", name)
		} else if text := flag.Value.String(); flag.Changed && (text == "" || text == "[]") {
			return console.Usagef(cmd, "--%s is empty", name)
		}
	}
	switch given := cmd.Flags().Changed; {
	case given("month") && !audit.ValidMonth(month):
		return console.Usagef(cmd, "--month must be YYYY-MM, such as 2027-01")
	case given("month") && anchored:
		return console.Usagef(cmd, "--anchored checks the whole log, so it takes no --month")
	case given("dir"):
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return console.Usagef(cmd, "--dir must be a folder that holds a copy of a host's audit/")
		}
	}
	return nil
}

func (a *app) reportAudit(r audit.Report) error {
	result := struct {
		OK bool `json:"ok"`
		audit.Report
	}{len(r.Breaks) == 0, r}
	if !result.OK {
		if a.JSON {
			return cmp.Or(a.Report(result, ""), errFailed)
		}
		return failed{fmt.Errorf("the audit log is broken at %s\nKeep a copy and find the cause; "+
			"then `countersign audit acknowledge --reason TEXT` lets it verify again and keeps the evidence", listBreaks(r.Breaks, "\nand at "))}
	}
	text := fmt.Sprintf("%s, seq %d to %d, head %s", escape.Count(int(r.Events), "event"), r.FirstSeq, r.LastSeq, r.LastHash)
	if len(r.Acknowledged) == 0 {
		text = "The audit log is intact: " + text
	} else {
		text = fmt.Sprintf("The audit log holds but for %s: %s\n%s",
			escape.Count(len(r.Acknowledged), "acknowledged break"), text, listBreaks(r.Acknowledged, "\n"))
	}
	if r.Ahead != "" {
		text += "\n" + r.Ahead + " is named for a month to come, so this clock is behind or the host's was ahead; " +
			"new events go there, with their own dates"
	}
	if r.Torn {
		text += "\nA crash cut the last append short; the next append records that and mends it"
	}
	return a.Report(result, escape.Indented(text, "  "))
}

func listBreaks(breaks []audit.Break, between string) string {
	const most = 10
	var lines []string
	for _, b := range breaks[:min(len(breaks), most)] {
		lines = append(lines, b.String())
	}
	if len(breaks) > most {
		lines = append(lines, fmt.Sprintf("%d more, which `countersign audit verify --json` lists", len(breaks)-most))
	}
	return strings.Join(lines, between)
}

func auditAcknowledgeCommand(a *app) *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use: "acknowledge --reason TEXT", Short: "Accept the log's present breaks, keeping the evidence", Args: console.Takes(),
		Long: `Log that you accept the present breaks, and why. From then on verify fails only for
new ones. It changes no line, and clears nothing for verify --anchored.`,
		RunE: a.onHost(func(cmd *cobra.Command, _ []string) error {
			if strings.TrimSpace(reason) == "" || len(reason) > 1<<10 {
				return console.Usagef(cmd, "--reason must say, in at most 1 KiB, what happened to the log")
			}
			breaks, err := a.host.AcknowledgeAudit(reason)
			if err != nil {
				return err
			}
			if len(breaks) == 0 {
				return errors.New("the audit log has no break to acknowledge")
			}
			return a.Report(map[string]any{"acknowledged": breaks}, escape.Indented("Acknowledged:\n"+listBreaks(breaks, "\n"), "  "))
		}),
	}
	cmd.Flags().StringVar(&reason, "reason", "", "what happened, as `TEXT` for the log")
	return cmd
}
