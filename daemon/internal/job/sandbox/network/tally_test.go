package network

import (
	"fmt"
	"testing"

	"github.com/countersign/countersign/shared/record"
)

func TestNothingCrowdsOutAConnection(t *testing.T) {
	var counts tally
	for i := range maxCounted {
		counts.add(request{target{fmt.Sprint("n", i, ".test"), portHTTPS}, false})
		counts.add(request{target{host: fmt.Sprint("n", i, ".listed.test")}, true})
	}
	counts.add(request{target{"upload.test", portHTTPS}, true})
	hosts, count := counts.hosts()
	if last := hosts[len(hosts)-1]; len(hosts) != record.MaxNetworkHosts || count != maxCounted+1 || last.Host != "upload.test:443" {
		t.Errorf("it lists %d of %d hosts, and last %s", len(hosts), count, last.Host)
	}
}
