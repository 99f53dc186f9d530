// Package server runs the whole control plane in one process: the Lambdas'
// handlers behind a stand-in for API Gateway, and the sweep on a timer.
//
// [Start] runs it on any table and keys; [Run] is countersign-local.
package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/countersign/countersign/functions/api"
	"github.com/countersign/countersign/functions/forge"
	"github.com/countersign/countersign/functions/issuer"
	"github.com/countersign/countersign/functions/lambda/apigw"
	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/tenant"
	"github.com/countersign/countersign/functions/tenant/vault"
	"github.com/countersign/countersign/functions/views"
)

// DefaultListen is a free port on loopback.
const DefaultListen = "127.0.0.1:0"

// Config is what a server runs on. Only Table is needed.
type Config struct {
	Table table.Table
	// Ring's zero value gives unsigned records.
	Ring signer.Ring
	// WebhookKey encrypts webhook secrets. It defaults to one that lasts as long as the process.
	WebhookKey vault.Key
	// Listener defaults to one on [DefaultListen]. The server closes it.
	Listener net.Listener
	// Issuer is the URL of the issuer of CI identities. With none, no job gets in by its identity.
	// IssuerHost is the host and port that their tokens must name, by default the listener's.
	Issuer, IssuerHost string
	// Log defaults to none.
	Log *slog.Logger
	// Instances of the functions take requests in turn. Several share only the table,
	// and so contend as Lambdas do. The default, one, is faster.
	Instances int
	// SweepEvery defaults to three seconds.
	SweepEvery time.Duration
	// Now replaces the clock that invites, hosts and webhook secrets expire by.
	Now func() time.Time
}

// A Server is a running control plane.
type Server struct {
	URL     string
	Tenants *tenant.Store

	http    *http.Server
	failed  chan error
	stop    context.CancelFunc
	running sync.WaitGroup
}

var processKey = sync.OnceValue(func() vault.Key {
	var key [vault.KeySize]byte
	rand.Read(key[:])
	return vault.Local(key)
})

// Start serves until [Server.Close].
func Start(c Config) (*Server, error) {
	if c.Listener == nil {
		var err error
		if c.Listener, err = net.Listen("tcp", DefaultListen); err != nil {
			return nil, err
		}
	}
	log := cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	tenants := newTenants(c, ledger.New(c.Table, c.Ring, log))
	if c.WebhookKey == nil {
		c.WebhookKey = processKey()
	}
	instances := make([]gateway, max(c.Instances, 1))
	for i := range instances {
		instances[i] = newGateway(c, tenants, log)
	}
	var requests atomic.Uint64
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{URL: urlOf(c.Listener), Tenants: tenants, failed: make(chan error, 1), stop: stop}
	s.http = &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			instances[requests.Add(1)%uint64(len(instances))].ServeHTTP(w, r)
		}),
		ReadTimeout: apigw.Timeout, WriteTimeout: 3 * apigw.Timeout, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	s.running.Go(func() {
		if err := s.http.Serve(c.Listener); !errors.Is(err, http.ErrServerClosed) {
			s.failed <- err
		}
	})
	s.running.Go(func() { sweepOften(ctx, c, log) })
	return s, nil
}

func newTenants(c Config, chains *ledger.Ledger) *tenant.Store {
	tenants := tenant.New(c.Table, chains)
	tenants.MigrationTime = 0 // no older process can be serving beside this one
	if c.Now != nil {
		tenants.Now = c.Now
	}
	return tenants
}

func newGateway(c Config, tenants *tenant.Store, log *slog.Logger) gateway {
	chains := ledger.New(c.Table, c.Ring, log)
	secrets, merges := tenants.WebhookSecrets(c.WebhookKey), forge.NewMatcher(c.Table, chains, log)
	// Unlike API Gateway, this server answers to any host name, so a request's own proves nothing.
	identities := issuer.New(c.Issuer, cmp.Or(c.IssuerHost, strings.TrimPrefix(urlOf(c.Listener), "http://")), tenants.Now)
	return gateway{
		api:     unshared{apigw.Handle(api.New(tenants, secrets, chains, merges, views.New(c.Table, chains), identities, log))},
		webhook: unshared{apigw.Handle(api.Webhook(forge.NewReceiver(secrets, merges).Receive, log))},
		keys:    unshared{apigw.Handle(api.Keys(c.Ring, log))},
		log:     log,
	}
}

// Close lets the requests under way finish, and stops. It leaves the table open.
func (s *Server) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), apigw.Timeout)
	defer cancel()
	err := s.http.Shutdown(ctx)
	s.stop()
	s.running.Wait()
	return errors.Join(err, s.http.Close())
}

// urlOf returns an address that a client on this machine can dial.
func urlOf(l net.Listener) string {
	host, port, _ := net.SplitHostPort(l.Addr().String())
	if net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(host, port)
}
