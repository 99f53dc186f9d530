package gateway

import (
	"fmt"
	"net"
	"net/netip"
)

// sharedSpace is not routed on the internet. VPNs give their machines such addresses.
var sharedSpace = netip.PrefixFrom(netip.AddrFrom4([4]byte{100, 64}), 10)

// CheckPrivate refuses an address at which the internet could reach the gateway, which speaks plain HTTP.
// No address, or the unspecified one, stands for all of this machine's.
func CheckPrivate(ip net.IP) error {
	addresses := []net.Addr{&net.IPNet{IP: ip}}
	if ip == nil || ip.IsUnspecified() {
		var err error
		addresses, err = net.InterfaceAddrs()
		if err != nil {
			return err
		}
	}
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && isPublic(network.IP) {
			return fmt.Errorf("%s is a public address, and tokens would cross the internet in the clear", network.IP)
		}
	}
	return nil
}

func isPublic(ip net.IP) bool {
	address, _ := netip.AddrFromSlice(ip) // the zero address is not global
	return address.IsGlobalUnicast() && !address.IsPrivate() && !sharedSpace.Contains(address.Unmap())
}
