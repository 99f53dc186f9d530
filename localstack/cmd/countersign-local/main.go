// Countersign-local runs the control plane on one machine.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/localstack/server"
	"github.com/countersign/countersign/shared/release"
)

// adjust is nil except in the soak's build.
var adjust func(*server.Config)

func main() {
	o := server.Options{Adjust: adjust}
	cmd := &cobra.Command{
		Use: "countersign-local --data DIR",
		Long: `Run the control plane on this machine, with the same handlers as on AWS.

Creates the orgs that are missing, writes DIR/<org>.env with the URL and an admin
token, then prints the URL. Records and the signing key last in DIR.
KIWI_VER_SIGNING_KEY or KIWI_VER_KMS_KEY_ID overrides that key.`,
		Version: release.Current().String(),
		Args:    cobra.NoArgs, SilenceUsage: true, SilenceErrors: true,
		RunE: func(cmd *cobra.Command, _ []string) error { return server.Run(cmd.Context(), o, os.Stdout, os.Stderr) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Data, "data", "", "keep records, the signing key and env files in `DIR`")
	flags.StringVar(&o.Listen, "listen", server.DefaultListen,
		"serve plain HTTP on `HOST:PORT`; the default reuses the last port when it is free")
	flags.BoolVar(&o.BehindProxy, "behind-proxy", false, "let --listen go beyond loopback, where only a proxy with TLS can reach it")
	flags.StringArrayVar(&o.Orgs, "org", nil, "create the org `NAME` if it is missing; repeatable (default \""+server.DefaultOrg+"\")")
	flags.BoolVar(&o.AWS, "aws", false, "use DynamoDB and KMS at AWS_ENDPOINT_URL; KIWI_TABLE names the table")
	flags.BoolVar(&o.Unsigned, "unsigned", false, "use no signing key: records say \"unsigned\"")
	cmd.CompletionOptions.DisableDefaultCmd = true
	cmd.AddCommand(keyCommand())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := cmd.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "countersign-local:", err)
		os.Exit(2)
	}
}

func keyCommand() *cobra.Command {
	var o server.Options
	var noStatement bool
	rotate := &cobra.Command{
		Use:   "rotate --data DIR",
		Short: "Replace the signing key of a stopped control plane; the old key names the new",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			key, err := server.RotateKey(cmd.Context(), o, !noStatement)
			if err == nil {
				fmt.Printf("From its next start it signs with the key %s, whose x is %s\n", key.ID, key.X())
			}
			return err
		},
	}
	rotate.Flags().StringVar(&o.Data, "data", "", "the control plane's `DIR`")
	rotate.Flags().BoolVar(&o.AWS, "aws", false, "its key is in the KMS at AWS_ENDPOINT_URL")
	rotate.Flags().BoolVar(&noStatement, "no-statement", false, "the old key is stolen or can't sign, so every pin must be renewed")
	key := &cobra.Command{
		Use: "key", Short: "Manage the signing key", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	key.AddCommand(rotate)
	return key
}
