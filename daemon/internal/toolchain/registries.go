package toolchain

import (
	"cmp"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Registries returns the package registries that the host's toolchains are set to use, each as HOST or HOST:PORT.
// It goes by the variables and settings that a step gets, so it runs nothing, and nothing in workTree can name a host.
// A public registry takes anyone's uploads, so it is left out unless uses, the job's files and programs, have a sign of its toolchain.
func Registries(env []string, workTree string, uses []string) (hosts []string) {
	u, shown := readUser(env, workTree), signsIn(uses)
	for _, e := range ecosystems {
		for _, value := range u.valuesOf(e.sources) {
			hosts = append(hosts, hostsIn(os.Expand(value, func(name string) string { return strings.Join(u.values[name], "") }))...)
		}
		for _, p := range e.public {
			if !slices.ContainsFunc(strings.Fields(e.signs), func(sign string) bool { return shown[sign] }) {
				hosts = slices.DeleteFunc(hosts, func(host string) bool { return matches(p.hosts, host) }) // a setting may spell it out
			} else if u.installed(p.programs) && !slices.ContainsFunc(u.valuesOf(p.unless), e.replaces) {
				hosts = append(hosts, strings.Fields(p.hosts)...)
			}
		}
	}
	for _, host := range slices.Clone(hosts) {
		hosts = append(hosts, strings.Fields(downloads[host])...)
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// signsIn tells, for each sign of an ecosystem, whether it is among paths.
func signsIn(paths []string) map[string]bool {
	shown := map[string]bool{}
	for _, e := range ecosystems {
		for sign := range strings.FieldsSeq(e.signs) {
			shown[sign] = false
		}
	}
	for _, path := range paths {
		for _, sign := range [...]string{filepath.Base(path), filepath.Ext(path)} {
			if seen, isSign := shown[sign]; isSign && !seen {
				shown[sign] = true
			}
		}
	}
	return shown
}

// replaces reports whether a setting's value takes the place of a public registry, which one that only spells it out doesn't.
func (e ecosystem) replaces(value string) bool {
	named := append(hostsIn(value), value)
	return value != "false" && !slices.ContainsFunc(e.public, func(p public) bool { return matches(p.hosts, named[0]) })
}

// GoPrivate returns the patterns of the modules that Go fetches from their forges, and from no proxy.
func GoPrivate(env []string, workTree string) string {
	u := readUser(env, workTree)
	return cmp.Or(slices.Concat(u.values["GONOPROXY"], u.values["GOPRIVATE"])...)
}

var usualPorts = map[string]string{"http": "80", "https": "443"}

// hostsIn returns the hosts of the web addresses in a list.
func hostsIn(list string) (hosts []string) {
	for word := range strings.FieldsFuncSeq(withoutSecrets(list), func(r rune) bool { return strings.ContainsRune(", |\t\n", r) }) {
		at := strings.Index(word, "http") // after uv's NAME= or cargo's sparse+
		address, err := url.Parse(word[max(at, 0):])
		if err != nil || usualPorts[address.Scheme] == "" || address.Hostname() == "" {
			continue
		}
		name := strings.ToLower(address.Hostname())
		switch {
		case name == "0.0.0.0": // where Maven sends what it blocks
		case address.Scheme == "https" && address.Port() == "" && name != "localhost" && net.ParseIP(name) == nil:
			hosts = append(hosts, name)
		default:
			hosts = append(hosts, net.JoinHostPort(name, cmp.Or(address.Port(), usualPorts[address.Scheme])))
		}
	}
	return hosts
}
