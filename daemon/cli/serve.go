package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/gateway"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/state"
)

func serveCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "serve", Short: "Run the gateway: health, devices, approvals and delivery", Args: console.Takes(),
		Long: `Pass the integrity gate, print the gateway's URL, and serve GET /health and
POST /rpc until SIGTERM or SIGINT. Meanwhile send what is spooled, anchor the audit
log, check the control plane as sync does, and log changes to the settings.`,
	}
	listen := cmd.Flags().String("listen", "127.0.0.1:8790", "the `ADDR` to listen on; port 0 picks a free one")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return a.serve(cmd.Context(), *listen) }
	return cmd
}

func (a *app) serve(ctx context.Context, addr string) error {
	h, err := state.Locate()
	if err != nil {
		return err
	}
	boot, err := a.gate(ctx, h)
	if err != nil {
		return err
	}
	hostname, _, err := net.SplitHostPort(addr) // an empty addr would otherwise mean every interface
	var l net.Listener
	if err == nil {
		l, err = net.Listen("tcp", addr)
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
	warn := func(err error) { a.Notef("%v", err) }
	again := &recheck{home: h, logged: boot.Problems, configured: boot.Registry != nil, warn: warn}
	url := "http://" + l.Addr().String()
	return gateway.New(gateway.Options{
		Home: h, Hostname: hostname, Boot: statusOf(boot), Warn: warn,
		Check:   func() gateway.Status { return again.status(stopping) },
		Drain:   func(ctx context.Context) error { return a.drainSpool(ctx, h) },
		Witness: a.witnessOften(h), Alarmed: func() bool { return standingAlarm(h) != nil },
		Ready: func() { _ = a.Report(map[string]string{"url": url}, url) }, // it serves with stdout closed too
	}).Serve(stopping, l)
}

// drainSpool reads the enrolment each time, since the host may enrol while it serves.
func (a *app) drainSpool(ctx context.Context, h state.Home) error {
	e, err := h.Enrolment()
	if errors.Is(err, state.ErrNotEnrolled) {
		return nil
	}
	if err != nil {
		return err
	}
	box, err := outbox.OpenKeyless(h, e)
	if err != nil {
		return err
	}
	a.spoolAbandoned(box)
	if waiting, err := box.Waiting(); err != nil || len(waiting) == 0 {
		return err
	}
	return a.sendSpool(ctx, box)
}
