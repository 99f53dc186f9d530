package network

import (
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

// The host of a request to the proxy has one form that is safe to print, and the entry that a refusal suggests opens it.
func FuzzTarget(f *testing.F) {
	for _, seed := range []string{"Example.TEST.:443", "bücher。test:8080", "[::ffff:192.0.2.1]:22", "[2001:db8::1]", "0x7f.1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := parseTarget(text)
		if err != nil {
			return
		}
		again, err := parseTarget(got.String())
		if err != nil || again != got || strings.Trim(got.host, "abcdefghijklmnopqrstuvwxyz0123456789-_.:") != "" {
			t.Fatalf("%q became %q, and then %q, %v", text, got, again, err)
		}
		e, err := parseEntry(got.asEntry())
		if _, opens := (list{e}).find(got); err != nil || e.wildcard || got.port != 0 && !opens {
			t.Errorf("the entry %q doesn't open just %q: %v", got.asEntry(), got, err)
		}
	})
}

// The name server answers the question that was asked, gives no unlisted name an address, and asks nobody.
func FuzzLookUp(f *testing.F) {
	for _, name := range []string{"Listed.test.", "other.test.", "localhost."} {
		question := dnsmessage.Question{Name: dnsmessage.MustNewName(name), Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}
		packet, err := (&dnsmessage.Message{Header: dnsmessage.Header{ID: 7}, Questions: []dnsmessage.Question{question}}).Pack()
		if err != nil {
			f.Fatal(err)
		}
		f.Add(packet)
	}
	f.Fuzz(func(t *testing.T, packet []byte) {
		r := newRig(t, Options{}, nil, "listed.test")
		defer r.end()
		answer, err := r.answer(packet)
		if r.lookUps.Load() > 0 {
			t.Error("the question was passed on")
		}
		if err != nil {
			return
		}
		var reply dnsmessage.Message
		if err := reply.Unpack(answer); err != nil || string(answer[:2]) != string(packet[:2]) || len(reply.Questions) != 1 {
			t.Fatalf("%q is no answer to %q: %v", answer, packet, err)
		}
		name, _ := canonical(reply.Questions[0].Name.String())
		for _, resource := range reply.Answers {
			if name != "listed.test" && resource.Body.(*dnsmessage.AResource).A != loopback.As4() {
				t.Errorf("%q got the address %v", name, resource.Body)
			}
		}
	})
}
