package network

import (
	"math/rand/v2"
	"net"
	"net/netip"
	"strings"
	"testing"
)

func TestWhatAnEntryOpens(t *testing.T) {
	for _, c := range []struct{ entry, opens, not string }{
		{"example.com", "example.com:80 EXAMPLE.com.:443", "example.com:22 a.example.com:443 notexample.com:443 example.com.evil.test:443"},
		{" Example.COM.:22\r", "example.com:22", "example.com:443"},
		{"*.example.com", "a.example.com:443 a.b.example.com:80", "example.com:443 aexample.com:443 a.example.com:8080"},
		{"*.example.com:8443", "a.example.com:8443", "a.example.com:443"},
		{"Bücher.example", "xn--bcher-kva.example:443 bücher.example:443", "bucher.example:443"},
		{"localhost:5432", "127.0.0.1:5432 [::1]:5432 [::ffff:127.0.0.1]:5432", "localhost:5433 127.0.0.2:5432"},
		{"[2001:DB8::1]", "[2001:db8:0::1]:443", "[2001:db8::2]:443"},
		{"my_db:5432", "my_db:5432", "my_db.example:5432"},
	} {
		e, err := parseEntry(c.entry)
		if err != nil {
			t.Fatal(err)
		}
		for want, texts := range map[bool]string{true: c.opens, false: c.not} {
			for text := range strings.FieldsSeq(texts) {
				to, err := parseTarget(text)
				if _, got := (list{e}).find(to); err != nil || got != want {
					t.Errorf("%q opens %s: %v, %v", c.entry, text, got, err)
				}
			}
		}
	}
}

func TestMalformedEntries(t *testing.T) {
	for _, text := range []string{
		"", "*", "*.", "*.com", "*.co.uk", "a.*.example.com", "*example.com", "*.127.0.0.1", "https://example.com",
		"me@example.com", "10.0.0.0/8",
		"example.com:", "example.com:0", "example.com:65536", "example.com:ssh", "a..example", "a b.example", "a,b.example", "-x.example",
		"127.1", "2130706433", "0x7f000001", "0177.0.0.1", "[fe80::1%eth0]:80", "a\x1b[2J.example", strings.Repeat("a.", 200) + "example",
	} {
		if _, err := parseEntry(text); err == nil || !strings.Contains(err.Error(), "write HOST, HOST:PORT or *.DOMAIN") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestANameHasOneSafeForm(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "B", ".", ".", "-", "_", "1", "0x", "ü", "。", "Ａ", "xn--", ":", "$", "\n", "\xff", "\u00ad"}
	for range 20000 {
		var text string
		for range 1 + random.IntN(6) {
			text += pieces[random.IntN(len(pieces))]
		}
		name, err := canonical(text)
		if err != nil {
			continue
		}
		if again, _ := canonical(name); again != name || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.:") != "" {
			t.Fatalf("%q became %q, and then %q", text, name, again)
		}
	}
}

// Nothing here is dialled.
func TestHowFarInAnAddressLies(t *testing.T) {
	for want, texts := range map[reach]string{
		public:  "1.1.1.1 172.32.0.1 100.128.0.1 2606:4700::1 ::ffff:1.1.1.1 64:ff9b::101:101",
		private: "10.1.2.3 172.31.0.1 192.168.1.1 100.64.0.1 fd12::1 ::ffff:10.0.0.1 64:ff9b::a00:1",
		anywhere: `127.0.0.1 127.9.9.9 0.0.0.0 :: ::1 169.254.169.254 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe
			fd00:ec2::254 100.100.100.200 168.63.129.16 192.0.0.192
			fe80::1 fe80::1%eth0 2002:7f00:1:: 2001::1 ::127.0.0.1 64:ff9b:1::1 224.0.0.1 255.255.255.255 ff02::1`,
	} {
		for text := range strings.FieldsSeq(texts) {
			if got := reachOf(netip.MustParseAddr(text)); got != want {
				t.Errorf("%s has reach %d, not %d", text, got, want)
			}
		}
	}
	own, err := net.InterfaceAddrs()
	if err != nil {
		t.Fatal(err)
	}
	for _, a := range own {
		if addr := netip.MustParsePrefix(a.String()).Addr(); !mayBeOwn(addr) || private.permits(addr) {
			t.Errorf("this machine's %s is within reach", addr)
		}
	}
}
