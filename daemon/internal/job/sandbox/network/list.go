package network

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/net/idna"
	"golang.org/x/net/publicsuffix"

	"github.com/countersign/countersign/shared/record"
)

const (
	portSSH   = 22
	portHTTP  = 80
	portHTTPS = 443

	maxName  = 253
	maxLabel = 63
)

// A target is a host as [canonical] writes it, and a port, which is 0 in a look-up.
type target struct {
	host string
	port uint16
}

func (t target) String() string {
	if t.port == 0 {
		return t.host
	}
	return net.JoinHostPort(t.host, strconv.Itoa(int(t.port)))
}

// asEntry returns the shortest entry that opens t.
func (t target) asEntry() string {
	if t.port == portHTTP || t.port == portHTTPS {
		return t.host
	}
	return t.String()
}

// An entry opens a host, or all the names below it. With no port it opens the web's two.
type entry struct {
	target
	wildcard bool
	// trusted is set for the host's own settings and flags, and not for a repository's.
	trusted bool
}

func parseEntry(text string) (entry, error) {
	rest, wildcard := strings.CutPrefix(strings.TrimSpace(text), "*.")
	t, err := parseTarget(rest)
	switch {
	case strings.ContainsAny(rest, "/@"):
		err = errors.New("it can have no scheme, login, path or range")
	case strings.Contains(rest, "*"):
		err = errors.New("a * can only stand for all that precedes a domain")
	case err == nil && wildcard && isAddress(t.host):
		err = errors.New("a * can't precede an address")
	case err == nil && wildcard && isPublicSuffix(t.host):
		err = errors.New("anybody can register a name there")
	}
	if err != nil {
		return entry{}, fmt.Errorf("%q is no host to list: %w; write HOST, HOST:PORT or *.DOMAIN", record.Shorten(text, maxName), err)
	}
	return entry{target: t, wildcard: wildcard}, nil
}

func isPublicSuffix(name string) bool {
	suffix, icann := publicsuffix.PublicSuffix(name)
	return icann && suffix == name
}

// parseTarget reads HOST or HOST:PORT.
func parseTarget(text string) (target, error) {
	host, portText, err := net.SplitHostPort(text)
	if err != nil {
		if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
			text = text[1 : len(text)-1]
		}
		host, err = canonical(text)
		return target{host: host}, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 {
		return target{}, errors.New("its port must be a number from 1 to 65535")
	}
	host, err = canonical(host)
	return target{host, uint16(port)}, err
}

var errNoName = errors.New("it is neither a name nor an address")

// canonical returns the one way in which a name or address is written here. It is safe to print, and as a word of a command.
func canonical(host string) (string, error) {
	if addr, err := netip.ParseAddr(host); err == nil && addr.Zone() == "" {
		return addr.Unmap().String(), nil
	}
	if len(host) > 4*maxName {
		return "", errNoName
	}
	if strings.ContainsFunc(host, func(r rune) bool { return r > unicode.MaxASCII }) {
		ascii, err := idna.Lookup.ToASCII(host)
		if err != nil {
			return "", errNoName
		}
		host = ascii
	}
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	labels := strings.Split(host, ".")
	if len(host) > maxName || slices.ContainsFunc(labels, badLabel) || isNumber(labels[len(labels)-1]) {
		return "", errNoName
	}
	return host, nil
}

func badLabel(label string) bool {
	return label == "" || len(label) > maxLabel || label[0] == '-' || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != ""
}

// isNumber finds the likes of 127.1 and 0x7f000001, which some resolvers take for an address.
func isNumber(label string) bool {
	if digits, isHex := strings.CutPrefix(label, "0x"); isHex {
		return strings.Trim(digits, "0123456789abcdef") == ""
	}
	return strings.Trim(label, "0123456789") == ""
}

func isAddress(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

// isLocalhost reports whether host is one of the usual ways to say "this machine".
func isLocalhost(host string) bool {
	return slices.Contains([]string{"localhost", "127.0.0.1", "::1", "0.0.0.0", "::"}, host) || strings.HasSuffix(host, ".localhost")
}

func (e entry) names(host string) bool {
	switch {
	case isLocalhost(e.host):
		return isLocalhost(host)
	case e.wildcard:
		return strings.HasSuffix(host, "."+e.host)
	}
	return host == e.host
}

func (e entry) ports() []uint16 {
	if e.port == 0 {
		return []uint16{portHTTP, portHTTPS}
	}
	return []uint16{e.port}
}

// reach says which addresses the entry opens. Others may choose what the names under a wildcard resolve to.
func (e entry) reach() reach {
	switch {
	case !e.trusted:
		return public
	case e.wildcard && !isLocalhost(e.host):
		return private
	}
	return anywhere
}

type list []entry

// find returns the entry that opens t widest.
func (l list) find(t target) (widest entry, found bool) {
	for _, e := range l {
		if e.names(t.host) && slices.Contains(e.ports(), t.port) && (!found || e.reach() > widest.reach()) {
			widest, found = e, true
		}
	}
	return widest, found
}

// ports returns those that are open on a host.
func (l list) ports(host string) (ports []uint16) {
	for _, e := range l {
		if e.names(host) {
			ports = append(ports, e.ports()...)
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}
