package gateway

import (
	"net"
	"testing"
)

func TestOnlyAPublicAddressIsRefused(t *testing.T) {
	for address, public := range map[string]bool{
		"127.0.0.1": false, "::1": false, "10.1.2.3": false, "192.168.0.9": false, "100.100.1.1": false, "fd00::5": false, "fe80::1": false,
		"192.0.2.1": true, "100.128.0.1": true, "2001:db8::1": true,
	} {
		if err := CheckPrivate(net.ParseIP(address)); (err != nil) != public {
			t.Errorf("%s gives %v", address, err)
		}
	}
}
