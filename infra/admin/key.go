package admin

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/functions/settings"
	"github.com/countersign/countersign/functions/signer"
)

// A rotation holds parameters of template.yaml, under their names there.
type rotation struct {
	SigningKeyArn string
	RetiredKeys   string
}

func keyRotate() *cobra.Command {
	return &cobra.Command{
		Use:   "rotate",
		Short: "Make a KMS key and print the template parameters that switch to it",
		Long: "Make a KMS key and print the template parameters that switch to it.\n\n" +
			"The keys in KIWI_VER_KMS_KEY_ID and KIWI_VER_RETIRED_KEYS become the retired keys, so\n" +
			"load the stack's AdminEnvironment output first. Nothing changes until you deploy.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			ring, err := settings.Ring(ctx)
			if err != nil {
				return err
			}
			if ring.Signer == nil {
				return fmt.Errorf("%s is not set, so the key in use would be lost: run the command in the stack's AdminEnvironment output first", signer.EnvKMSKeyID)
			}
			// Read the old key first, so that a failure leaves no new one behind.
			old, err := ring.Set(ctx)
			if err != nil {
				return fmt.Errorf("%w; no key was made, since the one in use must be readable to be retired", err)
			}
			client, err := settings.KMS(ctx)
			if err != nil {
				return err
			}
			arn, err := signer.CreateKMSKey(ctx, client)
			if err != nil {
				return err
			}
			cmd.PrintErrf("Made the key %s. These keys will be retired and stay in the key set:\n", arn)
			retired := make([]string, len(old))
			for i, key := range old {
				retired[i] = key.X()
				cmd.PrintErrln(" ", key.ID)
			}
			cmd.PrintErrln(`Nothing changes until you run make deploy DEPLOYFLAGS="--parameter-overrides PARAMETERS" with these:`)
			next := rotation{arn, strings.Join(retired, ",")}
			return report(cmd, "SigningKeyArn="+next.SigningKeyArn+" RetiredKeys="+next.RetiredKeys, next)
		},
	}
}
