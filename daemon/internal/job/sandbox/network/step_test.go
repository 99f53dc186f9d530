package network

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

// A rig is a step whose listeners are on free ports of this machine, and for whose host every name leads to 127.0.0.1.
type rig struct {
	*Step
	t        *testing.T
	end      func()
	places   sync.Map // where each listener really is
	lookUps  atomic.Int64
	notesMu  sync.Mutex
	notesGot []string
}

func newRig(t *testing.T, o Options, env map[string]string, usual ...string) *rig {
	r := &rig{t: t}
	o.Getenv = func(name string) string { return env[name] }
	o.Notef = func(format string, args ...any) {
		r.notesMu.Lock()
		defer r.notesMu.Unlock()
		r.notesGot = append(r.notesGot, fmt.Sprintf(format, args...))
	}
	n, err := New(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(n.Close)
	n.resolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		ours, theirs := net.Pipe()
		go r.resolveToLoopback(ours)
		return theirs, nil
	}}
	r.Step = n.Step(nil, usual)
	r.end, err = r.Serve(r)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *rig) resolveToLoopback(conn net.Conn) {
	defer conn.Close()
	r.lookUps.Add(1)
	packet := make([]byte, 1500)
	n, _ := conn.Read(packet)
	var m dnsmessage.Message
	if n < 2 || m.Unpack(packet[2:n]) != nil {
		return
	}
	m.Response, m.RecursionAvailable = true, true
	if q := m.Questions[0]; q.Type == dnsmessage.TypeA && !strings.HasPrefix(q.Name.String(), "unknown.") {
		header := dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}
		m.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: loopback.As4()}}}
	}
	answer, _ := m.Pack()
	_, _ = conn.Write(append([]byte{0, byte(len(answer))}, answer...))
}

func (r *rig) ListenTCP(at netip.AddrPort) (net.Listener, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err == nil {
		r.places.Store(at, l.Addr().String())
	}
	return l, err
}

func (r *rig) ListenUDP(netip.AddrPort) (net.PacketConn, error) {
	return net.ListenPacket("udp", "127.0.0.1:0")
}

func (r *rig) enter(at netip.AddrPort) (*net.TCPConn, error) {
	place, _ := r.places.Load(at)
	return net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(netip.MustParseAddrPort(place.(string))))
}

// say sends text, and returns all that comes back before the other side hangs up.
func (r *rig) say(at netip.AddrPort, text string) string {
	conn, err := r.enter(at)
	if err != nil { // a refusal's reset can come that soon
		return ""
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, text)
	if !strings.HasPrefix(text, "GET") { // a web server takes it for a client that has left
		_ = conn.CloseWrite()
	}
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

func (r *rig) connectTo(to, early string) string {
	return r.say(proxyAddress(), "CONNECT "+to+" HTTP/1.1\r\nHost: "+to+"\r\n\r\n"+early)
}

func (r *rig) get(url string) string {
	return r.say(proxyAddress(), "GET "+url+" HTTP/1.1\r\nHost: other.test\r\nConnection: close\r\n\r\n")
}

func (r *rig) told() []string {
	r.notesMu.Lock()
	defer r.notesMu.Unlock()
	return slices.Clone(r.notesGot)
}

func (r *rig) wantHosts(want string) {
	r.t.Helper()
	if hosts, _ := r.Hosts(); fmt.Sprint(hosts) != want {
		r.t.Errorf("the record has %v, not %s", hosts, want)
	}
}

// echo starts a server that sends back what it gets.
func echo(t *testing.T) (port uint16) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
	return netip.MustParseAddrPort(l.Addr().String()).Port()
}

const tunnelOpen = "HTTP/1.1 200 Connection established\r\n\r\n"

func TestOnlyTheHostOpensANameThatLeadsInside(t *testing.T) {
	port := echo(t)
	at := func(name string) string { return target{name, port}.String() }
	r := newRig(t, Options{Hosts: []string{at("db.test"), at("*.wild.test")}, ProjectHosts: []string{at("repo.test"), at("db.test")}}, nil)
	if got := r.connectTo(at("db.test"), "early"); got != tunnelOpen+"early" {
		t.Errorf("the host's own entry gave %q", got)
	}
	for _, name := range []string{"repo.test", "a.wild.test"} {
		for _, got := range []string{r.connectTo(at(name), ""), r.get("http://" + at(name))} {
			if !strings.HasPrefix(got, "HTTP/1.1 403") || !strings.Contains(got, "private address; open it with --allow-host "+at(name)) {
				t.Errorf("%s gave %q", name, got)
			}
		}
	}
	addr, _ := r.lookUp("repo.test.")
	if got := r.say(netip.AddrPortFrom(addr, port), "hello"); got != "" {
		t.Errorf("the listener by name gave %q", got)
	}
	r.wantHosts(fmt.Sprintf("[{%s true 1} {%s false 3} {%s false 2}]", at("db.test"), at("repo.test"), at("wild.test")))
}

func TestARefusedNameIsNeverResolved(t *testing.T) {
	r := newRig(t, Options{Hosts: []string{"forge.test"}}, nil, "*.usual.test")
	r.connectTo("data.example.co.uk:443", "")
	r.get("http://data.example.co.uk/")
	r.connectTo("stats.usual.test:443", "")
	if _, code := r.lookUp("data.other.test."); code != dnsmessage.RCodeNameError {
		t.Errorf("the stub answered %v", code)
	}
	addr, _ := r.lookUp("Forge.test.")
	r.say(netip.AddrPortFrom(addr, portSSH), "")
	if n := r.lookUps.Load(); n != 0 {
		t.Errorf("the host made %d look-ups", n)
	}
	r.wantHosts("[{example.co.uk:443 false 1} {example.co.uk:80 false 1} {usual.test:443 false 1} {other.test false 0} " +
		"{forge.test true 0} {forge.test:22 false 1}]")
	want := []string{"data.example.co.uk", "data.other.test", "forge.test:22"}
	if got := r.Refused(); !slices.Equal(got, want) || len(r.told()) != len(got) {
		t.Errorf("it names %q, and said %q", got, r.told())
	}
}

func TestTheHostsProxy(t *testing.T) {
	var asked []string
	company := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked = append(asked, r.Method+" "+r.RequestURI+" "+r.Header.Get("Proxy-Authorization"))
		if r.Host == "banned.test:443" {
			w.WriteHeader(http.StatusProxyAuthRequired)
		} else if r.Method == http.MethodConnect {
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\ngreeting")
			_ = conn.Close()
		}
	}))
	port := echo(t)
	near, login := target{"near.test", port}.String(), strings.Replace(company.URL, "//", "//dev:hunter2@", 1)
	r := newRig(t, Options{Hosts: []string{"far.test", "banned.test", near}, ProjectHosts: []string{"unknown.test", "inside.test"}},
		map[string]string{"https_proxy": login, "ALL_PROXY": login, "no_proxy": "near.test"})
	addr, _ := r.lookUp("far.test.")
	for got, want := range map[*string]string{
		new(r.connectTo("far.test:443", "")):                tunnelOpen + "greeting",
		new(r.say(netip.AddrPortFrom(addr, portHTTPS), "")): "greeting",
		new(r.connectTo("unknown.test:443", "")):            tunnelOpen + "greeting",
		new(r.connectTo("inside.test:443", "")):             "HTTP/1.1 403",
		new(r.get("http://inside.test/")):                   "HTTP/1.1 403",
		new(r.connectTo("banned.test:443", "")):             "HTTP/1.1 502",
		new(r.connectTo(near, "direct")):                    tunnelOpen + "direct",
	} {
		if !strings.HasPrefix(*got, want) || strings.Contains(*got, "hunter2") {
			t.Errorf("got %q, not %q", *got, want)
		}
	}
	r.say(netip.AddrPortFrom(addr, portHTTP), "GET /a?b;c HTTP/1.1\r\nHost: unlisted.test\r\nConnection: close\r\n\r\n")
	company.Close()
	want := []string{
		"CONNECT far.test:443", "CONNECT far.test:443", "CONNECT unknown.test:443", "CONNECT banned.test:443",
		"GET http://far.test:80/a?b;c",
	}
	for i := range want {
		want[i] += " Basic ZGV2Omh1bnRlcjI="
	}
	if !slices.Equal(asked, want) {
		t.Errorf("the proxy was asked %q", asked)
	}
	if told := fmt.Sprint(r.told()); !strings.Contains(told, "no tunnel to banned.test:443: the proxy answered 407") {
		t.Errorf("the user was told %s", told)
	}
}

func TestLimits(t *testing.T) {
	local := target{"localhost", echo(t)}
	r := newRig(t, Options{Hosts: []string{local.String(), "*.many.test:22"}}, nil)
	for i := range 2 * maxConnections { // each must free its slot
		if got := r.connectTo(local.String(), "x") + r.say(netip.AddrPortFrom(loopback, local.port), "y"); got != tunnelOpen+"xy" {
			t.Fatalf("connection %d gave %q", i, got)
		}
	}
	if got := r.get("http://a.test/" + strings.Repeat("a", 2*maxHeader)); got != "" && !strings.HasPrefix(got, "HTTP/1.1 431") {
		t.Errorf("a long request gave %q", got)
	}
	for _, request := range []string{"GET /", "CONNECT a.test", "GET ftp://a.test/", "CONNECT 127.1:80"} {
		if got := r.say(proxyAddress(), request+" HTTP/1.0\r\n\r\n"); !strings.HasPrefix(got, "HTTP/1.0 400") {
			t.Errorf("%s gave %q", request, got)
		}
	}
	for i := range maxNames + 1 {
		if _, code := r.lookUp(fmt.Sprint("n", i, ".many.test.")); (code == dnsmessage.RCodeSuccess) != (i < maxNames) {
			t.Fatalf("name %d gave %v", i, code)
		}
	}
	for i := range 2 * maxCounted {
		r.lookUp(fmt.Sprint("n", i, ".test."))
	}
	if hosts, count := r.Hosts(); len(hosts) != 50 || count != maxCounted+1 || len(r.told()) != maxNotes+1 {
		t.Errorf("it lists %d of %d hosts, with %d notes", len(hosts), count, len(r.told()))
	}
	if _, err := r.answer(bytes.Repeat([]byte{0xc0}, 100)); err == nil {
		t.Error("a malformed question was answered")
	}
}

func TestNothingOutlastsItsStep(t *testing.T) {
	local := target{"localhost", echo(t)}
	r := newRig(t, Options{Hosts: []string{local.String()}}, nil)
	conn, err := r.enter(proxyAddress())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_, _ = fmt.Fprintf(conn, "CONNECT %s HTTP/1.0\r\n\r\n", local)
	answers := bufio.NewReader(conn)
	if line, _ := answers.ReadString('\n'); !strings.HasPrefix(tunnelOpen, line) || line == "" {
		t.Fatalf("the proxy said %q", line)
	}
	r.end()
	_, _ = io.ReadAll(answers) // it returns only if the tunnel is closed
	for range maxConnections { // and these only if every slot is free
		r.slots <- struct{}{}
	}
}
