package cli

import (
	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/gateway"
)

func devicesCommand(a *app) *cobra.Command {
	var names []string
	var approve *cobra.Command
	approve = deviceCommand(a, "approve", "Let a client that asked to pair collect its token",
		func(s *gateway.Devices, by audit.Event, id string) (gateway.Device, error) {
			var narrowed []gateway.Scope
			if approve.Flag("scope").Changed {
				narrowed = []gateway.Scope{} // an empty --scope must not mean all
			}
			for _, name := range names {
				narrowed = append(narrowed, gateway.Scope(name))
			}
			return s.Approve(by, id, narrowed)
		})
	approve.Flags().StringSliceVar(&names, "scope", nil, "grant only these `SCOPES`, of those it asked for")

	list := &cobra.Command{
		Use: "list", Short: "List pairing requests and paired devices", Args: console.Takes(),
		RunE: a.onHost(func(_ *cobra.Command, _ []string) error {
			devices, err := gateway.OpenDevices(a.host.Home).List()
			if err != nil {
				return err
			}
			t := newTable("ID STATE SCOPES FROM ASKED NAME")
			for _, d := range devices {
				t.add(d.ID, string(d.State), gateway.JoinScopes(d.Scopes), d.From, when(d.RequestedAt), d.Name)
			}
			return a.Report(devices, t.String())
		}),
	}
	return console.Group("devices", "Pair and revoke the gateway's clients", list, approve,
		deviceCommand(a, "reject", "Turn down a request to pair", (*gateway.Devices).Reject),
		deviceCommand(a, "revoke", "End a device's token, at once", (*gateway.Devices).Revoke))
}

type deviceChange func(*gateway.Devices, audit.Event, string) (gateway.Device, error)

func deviceCommand(a *app, verb, short string, change deviceChange) *cobra.Command {
	return &cobra.Command{
		Use: verb + " ID", Short: short, Args: console.Takes("ID"),
		RunE: a.onHost(func(cmd *cobra.Command, _ []string) error {
			d, err := change(gateway.OpenDevices(a.host.Home), operator(), cmd.Flags().Arg(0))
			if err != nil {
				return err
			}
			return a.Report(d, escape.Line(d.ID+" is "+string(d.State)+" ("+gateway.JoinScopes(d.Scopes)+"): "+d.Name))
		}),
	}
}

// operator returns who runs this program, for an event that another package completes.
func operator() audit.Event { return audit.ByOperator("", "", nil) }
