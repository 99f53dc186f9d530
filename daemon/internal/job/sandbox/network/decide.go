package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"
)

const dialTimeout = 30 * time.Second

// errInternal means that a listed name leads to an address that its entry doesn't open.
var errInternal = errors.New("it leads to a local or private address")

// A refusal says why a host is closed, and what opens it.
type refusal string

func (r refusal) Error() string { return string(r) }

// admit counts a connection to t and returns the entry that opens it. It looks nothing up.
func (s *Step) admit(t target) (entry, error) {
	e, found := s.open.find(t)
	if !found {
		return e, s.refuseUnlisted(t)
	}
	s.tally.add(request{t, true})
	return e, nil
}

func (s *Step) refuseUnlisted(t target) error {
	return s.refuse(t, "it isn't listed", isInternal(t.host))
}

func (s *Step) refuse(t target, reason string, internal bool) error {
	s.tally.add(request{t, false})
	setting := "network in .countersign.json5"
	if internal {
		setting = "sandbox.network in config.json5"
	}
	line := t.asEntry()
	text := fmt.Sprintf("refused %s, since %s; open it with --allow-host %s, or under %s", t, reason, line, setting)
	if t.port == 0 {
		text += " (add :PORT unless it is 80 or 443)"
	}
	if len(s.usual.ports(t.host)) > 0 {
		return refusal(text)
	}
	s.mu.Lock()
	if len(s.refused) < maxNotes && !slices.Contains(s.refused, line) {
		s.refused = append(s.refused, line)
	}
	s.mu.Unlock()
	s.notes.once(line, text)
	return refusal(text)
}

// failed returns what to answer when an admitted connection can't be made.
func (s *Step) failed(t target, err error) error {
	if errors.Is(err, errInternal) {
		s.tally.retract(t)
		return s.refuse(t, errInternal.Error(), true)
	}
	return fmt.Errorf("%s is listed, but the host can't reach it: %w", t, err)
}

// connect returns a connection to t, if that is open. It goes through the host's proxy, if it may and there is one.
func (s *Step) connect(ctx context.Context, t target, mayProxy bool) (net.Conn, error) {
	e, err := s.admit(t)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	var conn net.Conn
	if proxy := s.proxyOf("https", t); proxy == nil || !mayProxy {
		conn, err = s.dial(ctx, t, e)
	} else {
		conn, err = s.dialThrough(ctx, proxy, t, e)
	}
	if err != nil {
		return nil, s.failed(t, err)
	}
	return conn, nil
}

// dial checks each address as it is about to be connected to, so that no second look-up can give another.
func (s *Step) dial(ctx context.Context, t target, e entry) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout, Resolver: s.resolver, Control: func(_, address string, _ syscall.RawConn) error {
		if at, err := netip.ParseAddrPort(address); err != nil || !e.reach().permits(at.Addr()) {
			return errInternal
		}
		return nil
	}}
	switch {
	case isLocalhost(e.host) && isAddress(e.host):
		t.host = e.host
	case isLocalhost(e.host):
		t.host = "localhost"
	}
	return dialer.DialContext(ctx, "tcp", t.String())
}

// checkName is the check that is left when the host's proxy picks the address. Behind
// such a proxy outside names often don't resolve at all, and then its own rules decide.
func (s *Step) checkName(ctx context.Context, t target, e entry) error {
	if e.reach() == anywhere {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout/2)
	defer cancel()
	addrs, _ := s.resolver.LookupNetIP(ctx, "ip", t.host)
	if slices.ContainsFunc(addrs, func(addr netip.Addr) bool { return !e.reach().permits(addr) }) {
		return errInternal
	}
	return nil
}
