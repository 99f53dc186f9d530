package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"

	"golang.org/x/term"

	"github.com/countersign/countersign/functions/lambda/settings"
	"github.com/countersign/countersign/localstack/bolt"
	"github.com/countersign/countersign/shared/record"
)

// DefaultOrg is created when no org is named.
const DefaultOrg = "demo"

// Options are countersign-local's flags.
type Options struct {
	Data, Listen  string
	Orgs          []string
	AWS, Unsigned bool
	// BehindProxy lets Listen be an address beyond loopback.
	BehindProxy bool
	// Adjust, unless nil, changes what the server runs on. No flag sets it.
	Adjust func(*Config)
}

// Run serves from a data folder until ctx ends. It prints the URL on stdout
// once requests are answered and each org's env file is written.
func Run(ctx context.Context, o Options, stdout io.Writer, stderr *os.File) (err error) {
	if at, err := net.ResolveTCPAddr("tcp", o.Listen); err == nil && !at.IP.IsLoopback() && !o.BehindProxy {
		return fmt.Errorf("--listen %q would take tokens from the network in plain HTTP, with no rate limit; "+
			"listen on 127.0.0.1, or add --behind-proxy if only a proxy with TLS can reach that address", o.Listen)
	}
	if o.Data == "" {
		return errors.New("--data is missing; name the folder that keeps the records and the signing key")
	}
	if len(o.Orgs) == 0 {
		o.Orgs = []string{DefaultOrg}
	}
	for _, org := range o.Orgs {
		if !record.ValidID(org) {
			return fmt.Errorf(`--org %q: a name must be %s, and not "unknown"`, org, record.IDRule)
		}
	}
	if o.AWS {
		if err := requireEndpoint(); err != nil {
			return err
		}
	}
	dir := dataDir(o.Data)
	lock, err := dir.lock()
	if err != nil {
		return err
	}
	defer lock.Close()

	c := Config{Log: logger(stderr)}
	c.Issuer, c.IssuerHost, err = settings.Issuer()
	if err != nil {
		return err
	}
	if c.Ring, err = settingsRing(ctx, o); err != nil {
		return err
	}
	if c.Table, err = dir.table(ctx, o); err != nil {
		return err
	}
	if closer, ok := c.Table.(io.Closer); ok {
		defer func() { err = errors.Join(err, closer.Close()) }()
	}
	if c.Ring, err = dir.ring(ctx, c, o); err != nil {
		return err
	}
	accessCopy, err := bolt.Open(dir.path(accessFile))
	if err != nil {
		return fmt.Errorf("%w. %s may also be deleted: it only keeps a restored table from reviving what was revoked", err, accessFile)
	}
	defer func() { err = errors.Join(err, accessCopy.Close()) }()
	orgs, err := dir.orgs(o.Orgs)
	if err != nil {
		return err
	}
	if c.Table, err = withAccessCopy(ctx, c, accessCopy, orgs); err != nil {
		return err
	}
	if c.WebhookKey, err = dir.webhookKey(ctx, o); err != nil {
		return err
	}
	if c.Listener, err = dir.listen(o.Listen, c.Log); err != nil {
		return err
	}
	if o.Adjust != nil {
		o.Adjust(&c)
	}
	p, err := Start(c)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.Close()) }()
	if err := dir.writeEnvFiles(ctx, p, o.Orgs); err != nil {
		return err
	}
	c.Log.Info("serving", "url", p.URL, "signed", c.Ring.Signer != nil, "env_file", dir.path(o.Orgs[0]+".env"))
	fmt.Fprintln(stdout, p.URL)

	select {
	case <-ctx.Done():
		return nil
	case err := <-p.failed:
		return err
	}
}

// logger leaves requests out on a terminal, where they would bury the output of the commands that make them.
func logger(stderr *os.File) *slog.Logger {
	if term.IsTerminal(int(stderr.Fd())) {
		return slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	}
	return settings.Logger(stderr)
}
