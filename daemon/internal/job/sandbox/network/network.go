// Package network lets a step that has only a loopback interface reach the listed hosts, and nothing else.
//
// The daemon holds listeners that were made in the step's network namespace, and makes each onward connection
// itself. A program that heeds the proxy variables finds an HTTP proxy. Any other asks the DNS stub, which gives
// each listed name a loopback address of its own and listens there.
package network

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"

	"github.com/countersign/countersign/shared/record"
)

// Options say what every step of a job may reach.
type Options struct {
	// Hosts come from the host's own settings and flags. ProjectHosts are a repository's, and open only public addresses.
	Hosts, ProjectHosts []string
	// Getenv gives the user's variables, for their proxy settings.
	Getenv func(name string) string
	// Notef tells the user something at once. Several goroutines call it.
	Notef func(format string, args ...any)
}

// A Network is one job's way out. It keeps count of what the steps ask for.
type Network struct {
	list     list
	proxyFor func(*url.URL) (*url.URL, error)
	resolver *net.Resolver
	tally    tally
	notes    notes

	ctx   context.Context //nolint:containedctx // it is the job's lifetime
	close context.CancelFunc
}

// New reads the lists. It makes no connection.
func New(o Options) (*Network, error) {
	n := &Network{proxyFor: hostProxy(o.Getenv), resolver: net.DefaultResolver, notes: notes{notef: o.Notef}}
	for _, text := range o.Hosts {
		e, err := parseEntry(text)
		if err != nil {
			return nil, fmt.Errorf("--allow-host or sandbox.network: %w", err)
		}
		e.trusted = true
		n.list = append(n.list, e)
	}
	var ignored []string
	for _, text := range o.ProjectHosts {
		e, err := parseEntry(text)
		switch {
		case err != nil:
			return nil, fmt.Errorf("the project file's network: %w", err)
		case !isInternal(e.host):
			n.list = append(n.list, e)
		case !n.opens(e):
			ignored = append(ignored, text)
		}
	}
	if len(ignored) > 0 {
		o.Notef("ignored %q in the project file's network, since a repository can't open a local or private address; "+
			"use --allow-host, or sandbox.network in config.json5", ignored[:min(len(ignored), maxNotes)])
	}
	n.ctx, n.close = context.WithCancel(context.Background())
	return n, nil
}

// opens reports whether the list already has all that e would add.
func (n *Network) opens(e entry) bool {
	open := n.list.ports(e.host)
	return !slices.ContainsFunc(e.ports(), func(port uint16) bool { return !slices.Contains(open, port) })
}

// Hosts returns what the steps have asked for so far, as the record lists it, and how many there are in all.
func (n *Network) Hosts() ([]record.NetworkHost, int) { return n.tally.hosts() }

// TakeHosts is [Network.Hosts], and starts the count again.
func (n *Network) TakeHosts() ([]record.NetworkHost, int) { return n.tally.take() }

// Close ends every listener and connection.
func (n *Network) Close() { n.close() }
