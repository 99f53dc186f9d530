package cli

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/gateway"
)

func serveCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "serve", Short: "Run the gateway: health, devices, approvals and delivery", Args: console.Takes(),
		Long: `Pass the integrity gate, print the gateway's URL, and serve GET /health and
POST /rpc until SIGTERM or SIGINT. Meanwhile send what is spooled, anchor the audit
log, check the control plane as sync does, and log changes to the settings.`,
	}
	listen := cmd.Flags().String("listen", "127.0.0.1:8790", "the `ADDR` to listen on; port 0 picks a free one")
	cmd.RunE = a.onHost(func(cmd *cobra.Command, _ []string) error { return a.serve(cmd.Context(), *listen) })
	return cmd
}

func (a *app) serve(ctx context.Context, addr string) error {
	g, err := gateway.New(ctx, a.host)
	if err != nil {
		return err
	}
	hostname, _, err := net.SplitHostPort(addr) // an empty addr would otherwise mean every interface
	var local *net.TCPAddr
	if err == nil {
		local, err = net.ResolveTCPAddr("tcp", addr)
	}
	if err == nil {
		if err := gateway.CheckPrivate(local.IP); err != nil {
			return fmt.Errorf("won't listen on %s: %w; give --listen a loopback or private address, behind a TLS proxy or a tunnel", addr, err)
		}
	}
	var l net.Listener
	if err == nil {
		l, err = net.ListenTCP("tcp", local)
	}
	if err != nil {
		return fmt.Errorf("can't listen on %s: %w; give --listen a free HOST:PORT", addr, err)
	}
	if !l.Addr().(*net.TCPAddr).IP.IsLoopback() {
		a.Notef("%s is open to the network, and tokens cross it in the clear; put a TLS proxy or a tunnel in front", addr)
	}

	stopping, restore := signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt)
	defer restore()
	context.AfterFunc(stopping, restore) // a second signal ends it at once
	url := "http://" + l.Addr().String()
	return g.Serve(stopping, l, hostname, func() { _ = a.Report(map[string]string{"url": url}, url) }) // it serves with stdout closed too
}
