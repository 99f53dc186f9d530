package cli

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

func inviteCommand(a *app) *cobra.Command {
	var (
		req     wire.InviteRequest
		expires string
	)
	cmd := &cobra.Command{
		Use: "invite", Short: "Print an invite with which a host enrols; also list and revoke invites", Args: console.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if req.Ephemeral && expires == "" {
				return console.Usagef(cmd, "an --ephemeral invite is reusable, so it needs --expires, such as --expires 30d")
			}
			if cmd.Flag("expires").Changed {
				req.ExpiresIn = seconds(expires)
				if req.ExpiresIn < 1 {
					return console.Usagef(cmd, "--expires must be a duration such as 90m, 12h or 30d")
				}
			}
			if err := parseHostLimits(cmd, &req); err != nil {
				return err
			}
			admin, err := a.host.Admin()
			if err != nil {
				return err
			}
			invite, err := admin.CreateInvite(cmd.Context(), req)
			if err != nil {
				return err
			}
			a.Notef("invite %s is %s and expires at %s", invite.ID, inviteKind(invite), when(invite.ExpiresAt))
			if invite.Owner != "" || len(invite.Repos) > 0 {
				a.Notef("its hosts have the owner %s, and may attest %s", record.Known(invite.Owner), wire.ListRepos(invite.Repos))
			}
			if invite.Owner != "" && !strings.HasPrefix(invite.Owner, wire.LoginPrefix) {
				a.Notef("that owner is not taken for any GitHub user; to name one, give --owner gh:LOGIN")
			}
			return a.Report(invite, escape.Line(invite.Secret))
		},
	}
	cmd.Flags().StringVar(&req.Mode, "mode", "", "whose machines they are, for their records: `byoc|managed` (default: unknown)")
	cmd.Flags().StringVar(&req.FleetID, "fleet", "", "an `ID` that groups the hosts in their records (default: unknown)")
	cmd.Flags().StringVar(&req.Owner, "owner", "", "`WHO` owns the hosts: gh:LOGIN for a GitHub user (default: unknown)")
	cmd.Flags().StringArrayVar(&req.Repos, "repo", nil, "let the hosts attest only this `REPO`; repeat for several (default: any)")
	cmd.Flags().BoolVar(&req.Ephemeral, "ephemeral", false, "reusable, for CI runners and pods; each host expires after a day")
	cmd.Flags().StringVar(&expires, "expires", "", "the invite's life, a `DURATION` such as 12h or 30d (default 7d)")
	cmd.AddCommand(inviteRevokeCommand(a),
		listCommand(a, client.Invites, "List the org's invites", "ID KIND MODE FLEET EXPIRES STATUS OWNER REPOS DOUBTS", inviteRow))
	return cmd
}

// parseHostLimits refuses an empty value too, so that an unset shell variable lifts no limit.
func parseHostLimits(cmd *cobra.Command, req *wire.InviteRequest) (err error) {
	if cmd.Flag("owner").Changed {
		req.Owner, err = wire.ParseOwner(req.Owner)
		if err != nil {
			return console.Usagef(cmd, "--owner: %v", err)
		}
	}
	req.Repos, err = parseRepos(cmd, req.Repos)
	return err
}

func inviteRow(i wire.Invite) []string {
	status := standing(i.RevokedAt, i.ExpiresAt)
	if i.UsedBy != "" && i.Revocation == nil {
		status = "used by " + i.UsedBy
	}
	return []string{
		i.ID, inviteKind(i), i.Mode, i.FleetID, when(i.ExpiresAt), status, cmp.Or(i.Owner, "-"), reposCell(i.Repos), doubtCell(i.Revocation),
	}
}

func inviteKind(i wire.Invite) string {
	if i.Ephemeral {
		return "reusable"
	}
	return "one-time"
}

// seconds reads a Go duration or a number of days, and gives 0 for anything else.
func seconds(text string) int64 {
	if days, ok := strings.CutSuffix(text, "d"); ok {
		n, _ := strconv.ParseInt(days, 10, 32)
		return n * 24 * 60 * 60
	}
	d, _ := time.ParseDuration(text)
	return int64(d / time.Second)
}
