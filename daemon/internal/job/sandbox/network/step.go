package network

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	// maxConnections are open at once in a step. More wait their turn.
	maxConnections = 512
	// linger lets what a step sent with its last breath arrive.
	linger = 250 * time.Millisecond
)

// A Namespace makes listeners where a step's processes can reach them.
type Namespace interface {
	ListenTCP(netip.AddrPort) (net.Listener, error)
	ListenUDP(netip.AddrPort) (net.PacketConn, error)
}

// A Step is the network as one step finds it.
type Step struct {
	*Network
	// open is the job's list with the step's own hosts. The refusal of a usual one is no news.
	open, usual list
	machine     machine

	ctx       context.Context //nolint:containedctx // it is the step's lifetime
	inside    Namespace
	slots     chan struct{}
	addresses map[string]netip.Addr // only the stub's goroutine uses it

	direct, proxied *http.Transport

	mu      sync.Mutex
	refused []string
}

// Step plans the network of a step that may reach more hosts, and that usually asks for others in vain.
func (n *Network) Step(more, usual []string) *Step {
	s := &Step{Network: n, open: slices.Clone(n.list), slots: make(chan struct{}, maxConnections), addresses: map[string]netip.Addr{}}
	for _, text := range more {
		e, err := parseEntry(text)
		if err != nil {
			n.notes.once(text, "the agent's settings: "+err.Error())
			continue
		}
		e.trusted = true
		s.open = append(s.open, e)
	}
	for _, text := range usual {
		if e, err := parseEntry(text); err == nil {
			s.usual = append(s.usual, e)
		}
	}
	s.machine = thisMachine(s.open)
	return s
}

// Serve makes the listeners that must be there when the step starts, and serves them until end is called.
func (s *Step) Serve(inside Namespace) (end func(), err error) {
	ctx, cancel := context.WithCancel(s.Network.ctx)
	s.ctx, s.inside = ctx, inside
	s.direct, s.proxied = s.transports()
	if err := errors.Join(s.listenAsProxy(), s.listenAtAddresses(), s.listenAsStub()); err != nil {
		cancel()
		return nil, fmt.Errorf("setting up the listed network: %w", err)
	}
	return func() { time.AfterFunc(linger, cancel) }, nil
}

// Refused returns the entries that would open the first few hosts that the step was refused, but for its usual ones.
func (s *Step) Refused() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.refused)
}

// closing closes c when the step ends, or sooner if release is called.
func (s *Step) closing(c io.Closer) (release func()) {
	stop := context.AfterFunc(s.ctx, func() { _ = c.Close() })
	return func() {
		stop()
		_ = c.Close()
	}
}

// listenAtAddresses puts each listed address, and each listed port of this machine, at its usual place.
func (s *Step) listenAtAddresses() error {
	taken := map[netip.AddrPort]bool{}
	for _, e := range s.open {
		var places []netip.Addr
		if isLocalhost(e.host) {
			places = []netip.Addr{loopback, netip.IPv6Loopback()}
		} else if addr, err := netip.ParseAddr(e.host); err == nil {
			places = []netip.Addr{addr}
		}
		for _, addr := range places {
			for _, port := range e.ports() {
				at := netip.AddrPortFrom(addr, port)
				if taken[at] {
					continue
				}
				taken[at] = true
				if err := s.listenFor(target{e.host, port}, at); err != nil && addr.Is4() { // a kernel may lack IPv6
					return err
				}
			}
		}
	}
	return nil
}

// listenFor passes the connections that arrive at an address on to t.
func (s *Step) listenFor(t target, at netip.AddrPort) error {
	l, err := s.listen(at)
	if err != nil {
		return err
	}
	if t.port == portHTTP && s.proxyOf("http", t) != nil { // few proxies open a tunnel to that port
		s.serveHTTP(l, func(w http.ResponseWriter, r *http.Request) { s.forward(w, r, "http", t) })
		return nil
	}
	go func() {
		for {
			client, err := l.Accept()
			if err != nil {
				return
			}
			go s.pass(client, t)
		}
	}()
	return nil
}

func (s *Step) pass(client net.Conn, t target) {
	defer s.freeSlot()
	defer s.closing(client)()
	// Other protocols than the web's know nothing of the host's proxy.
	server, err := s.connect(s.ctx, t, t.port == portHTTPS)
	if err == nil {
		s.relay(client, server)
	} else if tcp, ok := client.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // a reset can't be taken for an empty answer
	}
}

// relay copies both ways until both have ended, and closes server.
func (s *Step) relay(client, server net.Conn) {
	defer s.closing(server)()
	oneWay := func(to, from net.Conn) {
		_, err := io.Copy(to, from)
		if half, ok := to.(interface{ CloseWrite() error }); ok && err == nil {
			_ = half.CloseWrite()
		} else if to == client {
			_ = client.Close()
		} else {
			_ = server.SetReadDeadline(time.Now().Add(linger)) // its reason for hanging up may be on the way
		}
	}
	var up sync.WaitGroup
	up.Go(func() { oneWay(server, client) })
	oneWay(client, server)
	up.Wait()
}

func (s *Step) listen(at netip.AddrPort) (net.Listener, error) {
	l, err := s.inside.ListenTCP(at)
	if err != nil {
		return nil, err
	}
	s.closing(l)
	return limited{l, s}, nil
}

// A limited listener takes one of the step's slots for each connection. It doesn't wrap
// the connection to free that, since the kernel splices only between bare ones.
type limited struct {
	net.Listener
	step *Step
}

func (l limited) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	for err != nil && !errors.Is(err, net.ErrClosed) { // out of descriptors, for now
		time.Sleep(linger)
		conn, err = l.Listener.Accept()
	}
	if err != nil {
		return nil, err
	}
	select {
	case l.step.slots <- struct{}{}:
		return conn, nil
	case <-l.step.ctx.Done():
		_ = conn.Close()
		return nil, net.ErrClosed
	}
}

func (s *Step) freeSlot() { <-s.slots }
