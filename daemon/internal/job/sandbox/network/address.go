package network

import (
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
)

// A reach is how far in an address lies. Each includes those before it.
type reach int

const (
	public   reach = iota
	private        // an organisation's own ranges
	anywhere       // this machine, its link, metadata services, and all that is reserved
)

type addressRange struct {
	netip.Prefix
	reach reach
}

// ranges follow IANA's registries of special-purpose addresses. The first that holds an address decides.
var ranges = sync.OnceValue(func() (all []addressRange) {
	add := func(r reach, prefixes string) {
		for prefix := range strings.FieldsSeq(prefixes) {
			all = append(all, addressRange{netip.MustParsePrefix(prefix), r})
		}
	}
	// Clouds' metadata services that are not link-local.
	add(anywhere, "100.100.100.200/32 168.63.129.16/32 fd00:ec2::/32 fd20:ce::254/128")
	add(private, "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 198.18.0.0/15 fc00::/7")
	add(anywhere, `0.0.0.0/8 127.0.0.0/8 169.254.0.0/16 192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3
		2001::/23 2001:db8::/32 2002::/16 3fff::/20`)
	add(public, "0.0.0.0/0 2000::/3")
	return all
})

func reachOf(addr netip.Addr) reach {
	addr = addr.Unmap()
	// A network with only IPv6 reaches every IPv4 address through this prefix.
	if addr.Is6() && netip.MustParsePrefix("64:ff9b::/96").Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	for _, r := range ranges() {
		if r.Contains(addr) {
			return r.reach
		}
	}
	return anywhere
}

// permits reports whether r extends to an address.
func (r reach) permits(addr netip.Addr) bool {
	return r == anywhere || reachOf(addr) <= r && !mayBeOwn(addr)
}

// mayBeOwn reports whether an address is this machine's, or might be since they can't be listed.
func mayBeOwn(addr netip.Addr) bool {
	own, err := net.InterfaceAddrs()
	return err != nil || slices.ContainsFunc(own, func(a net.Addr) bool {
		subnet, ok := a.(*net.IPNet)
		return ok && subnet.IP.Equal(addr.AsSlice())
	})
}

// isInternal reports whether a host is local or private on its face, without a look-up.
func isInternal(host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		return reachOf(addr) != public
	}
	endsIn := func(suffix string) bool { return strings.HasSuffix("."+host, suffix) }
	return !strings.Contains(host, ".") ||
		slices.ContainsFunc([]string{".localhost", ".localdomain", ".local", ".internal", ".arpa"}, endsIn)
}
