package cli

import (
	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/gateway/device"
	"github.com/countersign/countersign/daemon/internal/state"
)

func devicesCommand(a *app) *cobra.Command {
	var names []string
	var approve *cobra.Command
	approve = deviceCommand(a, "approve", "Let a client that asked to pair collect its token",
		func(s *device.Store, by audit.Event, id string) (device.Device, error) {
			var narrowed []device.Scope
			if approve.Flag("scope").Changed {
				narrowed = []device.Scope{} // an empty --scope must not mean all
			}
			for _, name := range names {
				narrowed = append(narrowed, device.Scope(name))
			}
			return s.Approve(by, id, narrowed)
		})
	approve.Flags().StringSliceVar(&names, "scope", nil, "grant only these `SCOPES`, of those it asked for")

	list := &cobra.Command{
		Use: "list", Short: "List pairing requests and paired devices", Args: console.Takes(),
		RunE: inHome(func(_ *cobra.Command, h state.Home) error {
			devices, err := device.Open(h).List()
			if err != nil {
				return err
			}
			return reportTable(a, devices, "ID STATE SCOPES FROM ASKED NAME", func(d device.Device) []string {
				return []string{d.ID, string(d.State), device.Join(d.Scopes), d.From, when(d.RequestedAt), d.Name}
			})
		}),
	}
	return console.Group("devices", "Pair and revoke the gateway's clients", list, approve,
		deviceCommand(a, "reject", "Turn down a request to pair", (*device.Store).Reject),
		deviceCommand(a, "revoke", "End a device's token, at once", (*device.Store).Revoke))
}

func deviceCommand(a *app, verb, short string, change func(*device.Store, audit.Event, string) (device.Device, error)) *cobra.Command {
	return &cobra.Command{
		Use: verb + " ID", Short: short, Args: console.Takes("ID"),
		RunE: inHome(func(cmd *cobra.Command, h state.Home) error {
			d, err := change(device.Open(h), operator(), cmd.Flags().Arg(0))
			if err != nil {
				return err
			}
			return a.Report(d, escape.Line(d.ID+" is "+string(d.State)+" ("+device.Join(d.Scopes)+"): "+d.Name))
		}),
	}
}

// operator returns who runs this program, for an event that another package completes.
func operator() audit.Event { return audit.ByOperator("", "", nil) }
