package receipt

import (
	"fmt"

	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/shared/record"
)

// network names the hosts that a job asked for. A refusal is no caution: clean jobs have them too.
func (s *Summary) network(box record.Sandbox) {
	var allowed, refused []string
	for _, h := range box.Hosts.Or(nil) {
		if record.Is(h.Allowed, false) {
			refused = append(refused, h.Host)
		} else {
			allowed = append(allowed, h.Host)
		}
	}
	label := "Network"
	add := func(prefix, text string) {
		if text != "" {
			s.add(label, prefix+text)
			label = ""
		}
	}
	add("allowed ", names(allowed, len(allowed)))
	add("refused ", names(refused, len(refused)))
	add("", unlistedHosts(box))
}

func unlistedHosts(box record.Sandbox) string {
	if more := box.HostsCount.Or(0) - int64(len(box.Hosts.Or(nil))); more > 0 {
		return fmt.Sprintf("and %d more that the record doesn't name", more)
	}
	return ""
}

func (p *page) hosts(box record.Sandbox) {
	for _, h := range box.Hosts.Or(nil) {
		outcome, times := "allowed", "looked up"
		if record.Is(h.Allowed, false) {
			outcome = "refused"
		}
		if n := h.Connections.Or(0); n > 0 {
			times = escape.Count(int(n), "connection")
		}
		p.row("", "%s %s, %s", outcome, h.Host, times)
	}
	if more := unlistedHosts(box); more != "" {
		p.row("", "%s", more)
	}
}
