package session

import (
	"slices"

	"github.com/countersign/countersign/shared/record"
)

// addHosts adds a turn's hosts to those of the quiet turns before it, and returns the sandbox with them all.
func (c *carried) addHosts(box record.Sandbox) record.Sandbox {
	asked, known := box.Hosts.Get()
	if !known { // a list without this turn's would pass for a whole one
		return box
	}
	hosts := slices.Clone(c.Hosts)
	for _, host := range asked {
		i := slices.IndexFunc(hosts, func(h record.NetworkHost) bool { return h.Host == host.Host && h.Allowed == host.Allowed })
		if i < 0 {
			hosts = append(hosts, host)
		} else {
			hosts[i].Connections = record.Known(hosts[i].Connections.Or(0) + host.Connections.Or(0))
		}
	}
	c.MoreHosts += box.HostsCount.Or(int64(len(asked))) - int64(len(asked))
	// Refusals and look-ups give way to connections.
	for i := len(hosts) - 1; i >= 0 && len(hosts) > record.MaxNetworkHosts; i-- {
		if !hosts[i].Allowed.Or(false) || hosts[i].Connections.Or(0) == 0 {
			hosts = slices.Delete(hosts, i, i+1)
			c.MoreHosts++
		}
	}
	c.Hosts = hosts[:min(len(hosts), record.MaxNetworkHosts)]
	c.MoreHosts += int64(len(hosts) - len(c.Hosts))
	box.Hosts, box.HostsCount = record.Known(append([]record.NetworkHost{}, c.Hosts...)), record.Count{}
	if c.MoreHosts > 0 {
		box.HostsCount = record.Known(int64(len(c.Hosts)) + c.MoreHosts)
	}
	return box
}
