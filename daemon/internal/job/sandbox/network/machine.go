package network

import (
	"net/netip"
	"os"
	"slices"
	"strings"
)

const (
	resolverFile = "/etc/resolv.conf"
	hostsFile    = "/etc/hosts"
	// maxOwnNames keeps a hosts file that blocks thousands of names out of NO_PROXY.
	maxOwnNames = 50
)

// Our listeners keep away from the addresses and ports that a step's own servers use.
var (
	loopback   = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	ownAddress = netip.AddrFrom4([4]byte{127, 77, 0, 1})
)

func proxyAddress() netip.AddrPort { return netip.AddrPortFrom(ownAddress, 1023) }

func nameAddress(n int) netip.Addr { return netip.AddrFrom4([4]byte{127, 77, 1, byte(n + 1)}) } //nolint:gosec // n is below maxNames

// A machine is how a step finds itself and its name server.
type machine struct {
	nameServer netip.Addr
	// names lead to the step's own loopback interface.
	names []string
}

// thisMachine keeps the host's names for itself, but for those that are listed, which must lead out.
func thisMachine(open list) machine {
	m := machine{nameServer: ownAddress}
	if _, err := os.Stat(resolverFile); err != nil {
		m.nameServer = loopback // where resolvers ask when they have no settings
	}
	hostname, _ := os.Hostname()
	names := []string{hostname}
	text, _ := os.ReadFile(hostsFile) // a host needn't have one
	for line := range strings.Lines(string(text)) {
		line, _, _ = strings.Cut(line, "#")
		if fields := strings.Fields(line); len(fields) > 1 && len(names) < maxOwnNames {
			if addr, err := netip.ParseAddr(fields[0]); err == nil && addr.IsLoopback() {
				names = append(names, fields[1:]...)
			}
		}
	}
	for _, name := range names {
		name, err := canonical(name)
		if err == nil && !isLocalhost(name) && len(open.ports(name)) == 0 && !slices.Contains(m.names, name) {
			m.names = append(m.names, name)
		}
	}
	return m
}

// Files returns what the step must find in place of the host's files, by path.
func (s *Step) Files() map[string]string {
	return map[string]string{
		// The search list is set, and empty, or a resolver would try each refused name again under the host's domain.
		resolverFile: "nameserver " + s.machine.nameServer.String() + "\nsearch .\n",
		hostsFile:    strings.Join(append([]string{"127.0.0.1 localhost"}, s.machine.names...), " ") + "\n::1 localhost\n",
	}
}

// Variables returns the proxy settings that the step must have.
func (s *Step) Variables() []string {
	proxy := "http://" + proxyAddress().String()
	own := strings.Join(append([]string{"localhost,127.0.0.1,::1,0.0.0.0,.localhost,127.0.0.0/8"}, s.machine.names...), ",")
	return []string{
		"HTTP_PROXY=" + proxy, "HTTPS_PROXY=" + proxy, "NO_PROXY=" + own,
		"http_proxy=" + proxy, "https_proxy=" + proxy, "no_proxy=" + own,
	}
}
