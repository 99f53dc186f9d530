package session

import (
	"fmt"
	"testing"

	"github.com/countersign/countersign/shared/record"
)

func TestQuietTurnsLeaveTheirHostsToTheNextRecord(t *testing.T) {
	asked := func(name string, connections int64) record.Sandbox {
		host := record.NetworkHost{Host: name, Allowed: record.Known(connections > 0), Connections: record.Known(connections)}
		return record.Sandbox{Hosts: record.Known([]record.NetworkHost{host})}
	}
	var c carried
	for i := range record.MaxNetworkHosts + 9 {
		c.addHosts(asked(fmt.Sprintf("refused%d.example", i), 0))
	}
	c.addHosts(asked("reached.example:443", 2))
	box := c.addHosts(asked("reached.example:443", 3))
	hosts := box.Hosts.Or(nil)
	if len(hosts) != record.MaxNetworkHosts || !record.Is(box.HostsCount, record.MaxNetworkHosts+10) {
		t.Fatalf("%d hosts of %v", len(hosts), box.HostsCount)
	}
	if last := hosts[len(hosts)-1]; last.Host != "reached.example:443" || !record.Is(last.Connections, 5) {
		t.Errorf("the last is %v", last)
	}
}
