package sandbox

import (
	"cmp"
	"os/exec"
	"sync"

	"github.com/countersign/countersign/daemon/internal/job/proc"
	"github.com/countersign/countersign/daemon/internal/job/sandbox/network"
	"github.com/countersign/countersign/shared/record"
)

// A networkPlan is what PID 1 is told of the network.
type networkPlan struct {
	// Own gives the step a network namespace, and Listed has PID 1 make the daemon's listeners in it.
	Own, Listed bool
	// Files take the place of the host's, by path.
	Files map[string]string
}

// reach is what a job's steps can reach of the network.
type reach struct {
	listed *network.Network // nil unless the network is listed
	latest sync.Map         // the last *network.Step of each Role
}

func (s *Sandbox) planNetwork(o Options) (err error) {
	s.network = cmp.Or(o.Network, record.NetworkListed)
	notef := o.Notef
	if notef == nil {
		notef = func(string, ...any) {}
	}
	switch {
	case s.network == record.NetworkListed:
		getenv := func(name string) string { return proc.Getenv(o.Env, name) }
		s.reach.listed, err = network.New(network.Options{Hosts: o.Hosts, ProjectHosts: o.ProjectHosts, Getenv: getenv, Notef: notef})
	case s.network == record.NetworkAllow && !canShutAbstractSockets():
		notef("with --network allow the job can reach this host's abstract Unix sockets, such as X11's; " +
			"shutting them takes Linux 6.12 with Landlock on, or the listed network")
	}
	return err
}

// startOnNetwork starts a step on the network that is its due. The daemon's own git needs none, and gets no listeners.
func (s *Sandbox) startOnNetwork(step Step, cmd *exec.Cmd, p plan) error {
	listed := s.reach.listed
	if listed == nil || step.Role == Git || step.Role == Delivery {
		p.Network.Own = s.network != record.NetworkAllow && (listed == nil || step.Role != Delivery)
		return start(cmd, p, nil)
	}
	needs := s.needsOf(step)
	way := listed.Step(needs.Hosts, needs.Usual)
	s.reach.latest.Store(step.Role, way)
	p.Network = networkPlan{Own: true, Listed: true, Files: way.Files()}
	cmd.Env = append(cmd.Env, way.Variables()...)
	return start(cmd, p, way)
}

// refusedHosts returns the entries that would open what the last such step was refused.
func (s *Sandbox) refusedHosts(step Step) []string {
	latest, _ := s.reach.latest.Load(step.Role)
	if way, ok := latest.(*network.Step); ok {
		return way.Refused()
	}
	return nil
}

// Facts returns what is in force, and the hosts that the steps have asked for so far.
func (s *Sandbox) Facts() record.Sandbox { return s.facts((*network.Network).Hosts) }

// TakeFacts is [Sandbox.Facts], after which the list of hosts starts again.
func (s *Sandbox) TakeFacts() record.Sandbox { return s.facts((*network.Network).TakeHosts) }

func (s *Sandbox) facts(asked func(*network.Network) ([]record.NetworkHost, int)) record.Sandbox {
	facts := record.Sandbox{Runtime: record.Known(record.RuntimeNamespaces), Network: record.Known(s.network)}
	if s.reach.listed == nil {
		return facts
	}
	hosts, count := asked(s.reach.listed)
	facts.Hosts = record.Known(hosts)
	if count > len(hosts) {
		facts.HostsCount = record.Known(int64(count))
	}
	return facts
}

func (r *reach) close() {
	if r.listed != nil {
		r.listed.Close()
	}
}
