package sandbox

import (
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/shared/record"
)

// Explain says how the sandbox may have made a step fail, going by its command and the end of its output.
func (s *Sandbox) Explain(step Step, command []string, output string) (notes []string) {
	notes = s.explainVariables(step, strings.Join(command, " ")+"\n"+output)
	notes = append(notes, s.explainClosed(step, strings.Join(command, " ")+"\n"+output)...)
	notes = append(notes, s.explainPaths(step, output)...)
	output = strings.ToLower(output)
	says := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(output, word) })
	}
	if step.Role != Delivery &&
		says("credential", "permission denied", "authenticat", "auth login", "could not read username",
			"host key verification", "failed to sign", "failed to write commit", "kubeconfig",
			"could not read from remote", "config profile", "config_profile", "shared config",
			"region is missing", "specify a region", "az login") {
		notes = append(notes, "only --deliver sees your credentials; "+
			"if this step needs one, such as ~/.ssh, list it under sandbox.readable in config.json5")
	}
	if (step.Role == Actor || step.Role == Critic) && len(s.needsOf(step).Agents) == 0 &&
		(says("log in", "login", "logged in", "api key", "api_key", "authenticat") || len(s.refusedHosts(step)) > 0) {
		notes = append(notes, "the command names no known agent, so it got no agent's login or model host; "+
			"if it is a script that runs one, start it with `env "+agent.Declaration+"=NAME`, where NAME is "+agent.Choices())
	}
	if says("cross-device link") && (step.View == nil || step.View.InPlace) {
		notes = append(notes, "in the sandbox, a folder that holds a registered file or a secret one is a mount point, "+
			"and so are toolchains and caches, so nothing can be renamed into or out of them; "+
			"use `mv` and `git add` in place of `git mv`")
	}
	if says("read-only file system", "resource busy", "unable to create temporary object directory") {
		notes = append(notes, "the sandbox keeps registered files and all outside the work tree from changing; "+
			"list a place that the job must write under sandbox.writable in config.json5")
	}
	if says("docker.sock", "podman.sock", "connect to bus", "no new privileges", "sudo:") {
		notes = append(notes, "a job can't use sudo, and a socket such as Docker's leads out of the sandbox; "+
			"start such services before the job, or list the socket under sandbox.sockets in config.json5")
	}
	if hosts := s.refusedHosts(step); len(hosts) > 0 {
		notes = append(notes, "the step was refused hosts that aren't open; "+
			"if it needs them, add --allow-host "+strings.Join(hosts, " --allow-host "))
	} else if s.network == record.NetworkListed && step.Role != Delivery &&
		says("unreachable", "connection refused", "econnrefused", "couldn't connect") {
		notes = append(notes, "the host's own servers and bare addresses are out of a step's reach; "+
			"open one with --allow-host, as in localhost:5432")
	}
	if s.network == record.NetworkDeny && says("resolve", "unreachable", "no such host", "enotfound", "eai_again", "connection refused") {
		notes = append(notes, "--network deny cuts every step off from the network, a hosted model included")
	}
	return notes
}
