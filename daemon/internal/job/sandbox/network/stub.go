package network

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
)

// maxNames is how many names get an address in one step.
const maxNames = 250

// listenAsStub answers the step's look-ups. No question leaves the machine.
func (s *Step) listenAsStub() error {
	conn, err := s.inside.ListenUDP(netip.AddrPortFrom(s.machine.nameServer, 53))
	if err != nil {
		return err
	}
	s.closing(conn)
	go func() {
		packet := make([]byte, 1500)
		for {
			n, from, err := conn.ReadFrom(packet)
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if answer, err := s.answer(packet[:n]); err == nil {
				_, _ = conn.WriteTo(answer, from) // the resolver asks again
			}
		}
	}()
	return nil
}

func (s *Step) answer(packet []byte) ([]byte, error) {
	var parser dnsmessage.Parser
	asked, err := parser.Start(packet)
	if err != nil {
		return nil, err
	}
	question, err := parser.Question()
	if err != nil {
		return nil, err
	}
	addr, code := s.lookUp(question.Name.String())
	reply := dnsmessage.Message{Questions: []dnsmessage.Question{question}, Header: dnsmessage.Header{
		ID: asked.ID, Response: true, Authoritative: true, RecursionDesired: asked.RecursionDesired, RecursionAvailable: true, RCode: code,
	}}
	if code == dnsmessage.RCodeSuccess && question.Type == dnsmessage.TypeA {
		header := dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: 60}
		reply.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: addr.As4()}}}
	}
	return reply.Pack()
}

func (s *Step) lookUp(asked string) (netip.Addr, dnsmessage.RCode) {
	name, err := canonical(asked)
	switch {
	case err != nil || isAddress(name) || strings.HasSuffix(name, ".in-addr.arpa") || strings.HasSuffix(name, ".ip6.arpa"):
		return netip.Addr{}, dnsmessage.RCodeNameError // no host is asked for
	case isLocalhost(name) || slices.Contains(s.machine.names, name):
		return loopback, dnsmessage.RCodeSuccess
	}
	ports := s.open.ports(name)
	if len(ports) == 0 {
		_ = s.refuseUnlisted(target{host: name})
		return netip.Addr{}, dnsmessage.RCodeNameError
	}
	s.tally.add(request{target{host: name}, true})
	if addr, known := s.addresses[name]; known {
		return addr, dnsmessage.RCodeSuccess
	}
	addr, err := s.place(name, ports)
	if err != nil {
		if s.ctx.Err() == nil && !errors.Is(err, net.ErrClosed) {
			s.notes.once(name, fmt.Sprintf("only a program that heeds HTTPS_PROXY can reach %s: %v", name, err))
		}
		return addr, dnsmessage.RCodeServerFailure
	}
	return addr, dnsmessage.RCodeSuccess
}

// place gives a name an address, and listens there. Until a name is looked up, its ports are free for the step's own servers.
func (s *Step) place(name string, ports []uint16) (netip.Addr, error) {
	if len(s.addresses) == maxNames {
		return netip.Addr{}, fmt.Errorf("the step has looked up %d names already", maxNames)
	}
	addr := nameAddress(len(s.addresses))
	var failed []error
	for _, port := range ports {
		if err := s.listenFor(target{name, port}, netip.AddrPortFrom(addr, port)); err != nil {
			failed = append(failed, err)
		}
	}
	if len(failed) == len(ports) {
		return addr, failed[0]
	}
	if !slices.Contains(ports, portSSH) { // so that git over ssh to a listed forge is refused by name
		_ = s.listenFor(target{name, portSSH}, netip.AddrPortFrom(addr, portSSH))
	}
	s.addresses[name] = addr
	return addr, nil
}
