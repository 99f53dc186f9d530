package cli

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/host"
)

func auditTailCommand(a *app) *cobra.Command {
	var n int
	var follow bool
	cmd := &cobra.Command{
		Use: "tail", Short: "Print the newest events, redacted", Args: console.Takes(),
		RunE: a.onHost(func(cmd *cobra.Command, _ []string) error {
			if n < 0 {
				return console.Usagef(cmd, "-n must not be negative")
			}
			cursor, err := audit.Tail(a.host.Home.Audit(), n)
			if err != nil {
				return err
			}
			if !follow {
				return cursor.Read(a.showEvent)
			}
			ctx, stop := host.Interruptible(cmd.Context())
			defer stop()
			return cursor.Follow(ctx, a.showEvent)
		}),
	}
	cmd.Flags().IntVarP(&n, "lines", "n", 20, "print the last `N` events")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing new events")
	return cmd
}

func (a *app) showEvent(line []byte) error {
	redacted, e, err := audit.Redacted(line)
	if err != nil {
		text := string(redacted)
		return a.Report(map[string]string{"unreadable": text}, "not an event: "+escape.Line(text))
	}
	text := fmt.Sprintf("%s %d %s %s", e.TS, e.Seq, e.Action, e.Outcome)
	for _, field := range [][2]string{{"identity", e.Identity}, {"device", e.Device}, {"scope", e.Scope}, {"source", e.Source}} {
		if strings.ContainsAny(field[1], ` "`) {
			quoted, _ := json.Marshal(field[1])
			field[1] = string(quoted)
		}
		if field[1] != "" {
			text += " " + field[0] + "=" + field[1]
		}
	}
	if e.Detail.Kind() != 'n' && e.Detail != nil {
		text += " " + string(e.Detail)
	}
	return a.Report(jsontext.Value(redacted), escape.Line(text))
}
