package cli

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/host"
)

func hookCommand(a *app) *cobra.Command {
	var commands []*cobra.Command
	for _, name := range agent.Installable() {
		known := agent.Named(name)
		commands = append(commands, agentHookCommand(a, name, "Answer "+known.Title+"'s "+known.Hook.Event+" event"))
	}
	commands = append(commands,
		agentHookCommand(a, host.GenericHook, `Judge {"tool", "params", "cwd"} from any other program`),
		hookRecordCommand(a),
		hookSettleCommand(),
		hookInstallCommand(a),
	)
	return console.Group("hook", "Judge an agent's tool call before it runs", commands...)
}

// agentHookCommand refuses by returning an error: Main's plain text on stderr
// and exit code 2 are the refusal that every agent obeys, for usage errors too.
func agentHookCommand(a *app, name, short string) *cobra.Command {
	var seconds int
	cmd := &cobra.Command{
		Use: name, Short: short, Args: console.Takes(),
		Long: short + " on stdin.\nExit 0 allows the call; exit 2 refuses it and says why.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if seconds < host.MinHookTimeout || seconds > host.MaxHookTimeout {
				return console.Usagef(cmd, "--timeout must be from %d to %d seconds", host.MinHookTimeout, host.MaxHookTimeout)
			}
			return host.JudgeCall(cmd.Context(), name, a.Stdin, a.Stdout, time.Duration(seconds)*time.Second)
		},
	}
	cmd.Flags().IntVar(&seconds, "timeout", host.HookTimeout, "the `SECONDS` that the agent's settings allow this hook")
	return cmd
}

// hookRecordCommand prints nothing and never fails, since an agent takes either for an instruction.
func hookRecordCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "record AGENT", Short: "Take in an event of an agent's session", Args: cobra.ArbitraryArgs,
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		Long:               "Take in an event of an agent's session on stdin. It always exits 0, and logs a failure.",
		Run: func(cmd *cobra.Command, args []string) {
			host.RecordEvent(cmd.Context(), strings.Join(args, " "), a.Stdin)
		},
	}
}

// hookSettleCommand is what a hook leaves running.
func hookSettleCommand() *cobra.Command {
	return &cobra.Command{
		Use: "settle", Short: "Sign and send the records of the turns that have ended", Args: console.Takes(),
		Long: "Sign and send the records of the turns that have ended. The hooks start this by themselves.",
		Run:  func(cmd *cobra.Command, _ []string) { host.SettleDetached(cmd.Context()) },
	}
}
