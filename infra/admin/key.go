package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/functions/lambda/settings"
	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/wire"
)

// A rotation holds parameters of template.yaml, under their names there.
type rotation struct {
	SigningKeyArn string
	RetiredKeys   string
}

func keyRotate() *cobra.Command {
	var noStatement bool
	cmd := &cobra.Command{
		Use:   "rotate",
		Short: "Make a KMS key and print the template parameters that switch to it",
		Long: "Make a KMS key and print the template parameters that switch to it.\n\n" +
			"The key in use signs a statement that names the new one, so hosts and gates follow by themselves.\n" +
			"Until you deploy, each run names the same new key.\n\n" +
			"The keys in KIWI_VER_KMS_KEY_ID and KIWI_VER_RETIRED_KEYS become the retired keys. They must\n" +
			"include all that the stack publishes at KIWI_API_URL. Nothing changes until you deploy.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			ring, err := settings.Ring(ctx)
			if err != nil {
				return err
			}
			if ring.Signer == nil {
				return fmt.Errorf("%s is not set, so the key in use would be lost: "+
					"run the command in the stack's AdminEnvironment output first",
					signer.EnvKMSKeyID)
			}
			// Read the old key first, so that a failure leaves no new one behind.
			old, err := ring.Set(ctx)
			if err != nil {
				return fmt.Errorf("%w; no key was made, since the one in use must be readable to be retired", err)
			}
			if err := coversPublished(ctx, old); err != nil {
				return fmt.Errorf("%w; no key was made. Run the command in the stack's AdminEnvironment output, then this again", err)
			}
			var next rotation
			next.RetiredKeys, err = signer.RetiredList(old)
			if err != nil {
				return err
			}
			client, err := settings.KMS(ctx)
			if err != nil {
				return err
			}
			if noStatement {
				next.SigningKeyArn, err = signer.CreateKMSKey(ctx, client)
			} else {
				next, err = namedRotation(ctx, client, ring, old[0])
			}
			if err != nil {
				return err
			}
			cmd.PrintErrf("The new key is %s. These keys will be retired and stay in the key set:\n", next.SigningKeyArn)
			for _, key := range old {
				cmd.PrintErrln(" ", key.ID)
			}
			if noStatement {
				cmd.PrintErrln("No statement names the new key, so each gate will exit 2 until it pins that.")
			}
			cmd.PrintErrln("Nothing changes until you deploy the stack with these parameters:")
			return report(cmd, "SigningKeyArn="+next.SigningKeyArn+" RetiredKeys="+next.RetiredKeys, next)
		},
	}
	cmd.Flags().BoolVar(&noStatement, "no-statement", false, "a key is stolen, or the one in use can't sign: every pin must then be renewed")
	return cmd
}

// coversPublished refuses settings that were loaded before an earlier rotation:
// they lack its key, and all that the key signed would stop verifying.
func coversPublished(ctx context.Context, keys keyset.Set) error {
	url := strings.TrimRight(strings.TrimSpace(os.Getenv("KIWI_API_URL")), "/")
	if url == "" {
		return errors.New("KIWI_API_URL is not set")
	}
	published, err := fetchKeys(ctx, url+wire.KeysPath)
	if err != nil {
		return fmt.Errorf("can't read the stack's key set: %w", err)
	}
	for _, key := range published {
		if _, ok := keys.Find(key.ID); !ok {
			return fmt.Errorf("the stack publishes the key %s, which this shell's settings lack", key.ID)
		}
	}
	return nil
}

func fetchKeys(ctx context.Context, url string) (keyset.Set, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	answer, err := (&http.Client{Timeout: 30 * time.Second}).Do(request)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", url, answer.Status)
	}
	return keyset.Read(answer.Body)
}
