package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/host"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/saved"
)

func enrollCommand(a *app) *cobra.Command {
	var req host.EnrolRequest
	var repoint, repin, replaceKey bool
	var pinOnly string
	cmd := &cobra.Command{
		Use:   "enroll INVITE|-",
		Short: "Enrol this host with the control plane at KIWI_API_URL",
		Long: `Make this host's key, enrol it with an invite, and pin the control plane's
signing keys. An admin makes the invite with "countersign org invite". It may also
come from stdin ("-") or KIWI_INVITE. --repoint, --repin, --pin-only and
--replace-key take none.`,
		Example: "  KIWI_API_URL=https://api.example.com countersign enroll - < invite.txt",
		Args: func(cmd *cobra.Command, args []string) error {
			if repoint || repin || replaceKey || cmd.Flag("pin-only").Changed || len(args) == 0 && env("KIWI_INVITE") != "" {
				return console.Takes()(cmd, args)
			}
			return console.Takes("INVITE")(cmd, args)
		},
		RunE: a.onHost(func(cmd *cobra.Command, args []string) (err error) {
			var e *state.Enrolment
			switch ctx := cmd.Context(); {
			case req.SetAside && !req.Force:
				return console.Usagef(cmd, "--set-aside needs --force")
			case replaceKey:
				return a.replaceKey(ctx)
			case repoint && a.host.APIURL == "":
				return console.Usagef(cmd, "set KIWI_API_URL to the control plane's new address")
			case repoint:
				e, err = a.host.Repoint(ctx)
			case cmd.Flag("pin-only").Changed:
				e, err = a.host.PinOnly(ctx, pasted(pinOnly))
			case repin:
				e, err = a.host.Repin(ctx)
			default:
				req.Invite, err = invite(args, a.Stdin)
				if err == nil {
					e, err = a.host.Enrol(ctx, req)
				}
			}
			if err != nil {
				return err
			}
			return a.reportEnrolment(*e)
		}),
	}
	cmd.Flags().StringVar(&req.Name, "name", "", "this host's `NAME` in the org's list (default: its host name)")
	cmd.Flags().BoolVar(&req.Force, "force", false, "replace this host's enrolment and key")
	cmd.Flags().BoolVar(&repoint, "repoint", false, "the control plane has moved: send this host's token to KIWI_API_URL from now on")
	cmd.Flags().BoolVar(&repin, "repin", false, "pin the control plane's new signing key, if its chain extends what this host has seen")
	cmd.Flags().StringVar(&pinOnly, "pin-only", "", "a signing key was stolen: pin the new `KEY` (its x or id) as --repin does, and no other")
	cmd.Flags().BoolVar(&replaceKey, "replace-key", false, "give this host a new key, keeping its id")
	cmd.Flags().BoolVar(&req.SetAside, "set-aside", false, "with --force: move records that can't be delivered out of the spool, and go on")
	cmd.MarkFlagsMutuallyExclusive("force", "repoint", "repin", "pin-only", "replace-key")
	return cmd
}

func (a *app) replaceKey(ctx context.Context) error {
	e, err := a.host.ReplaceKey(ctx)
	if err != nil {
		return err
	}
	a.Notef("whoever verifies with --hosts needs a new `countersign org hosts list --keys`")
	e.Token = ""
	return a.Report(e, escape.Line(fmt.Sprintf("Replaced the key of %s; it is now %s", e.ID, e.PublicKey)))
}

func invite(args []string, stdin io.Reader) (string, error) {
	text := env("KIWI_INVITE")
	if len(args) > 0 {
		text = args[0]
	}
	if text == "-" {
		read, err := saved.ReadAll(stdin, 4<<10)
		if err != nil {
			return "", fmt.Errorf("can't read the invite: %w", err)
		}
		text = string(read)
	}
	text = pasted(text)
	if text == "" {
		return "", errors.New("the invite is empty; get one with `countersign org invite`")
	}
	return text, nil
}

func (a *app) reportEnrolment(e state.Enrolment) error {
	e.Token = ""
	if len(e.Keys) == 0 {
		a.Notef("the control plane has no signing key, so its records will be unsigned")
	}
	text := escape.Line(fmt.Sprintf("Enrolled in org %s as %s (mode %s, fleet %s) at %s", e.OrgID, e.ID, e.Mode, e.FleetID, e.APIURL))
	if e.Owner != "" {
		text += "\nOwner " + escape.Line(e.Owner)
	}
	for _, repo := range e.Repos {
		text += "\nLimited to " + escape.Line(repo)
	}
	for _, key := range e.Keys {
		text += "\nPinned signing key " + escape.Line(key.ID)
	}
	return a.Report(e, text)
}
