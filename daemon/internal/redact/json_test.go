package redact_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/daemon/internal/redact"
)

// In these, § is a GitHub token, ¶ another and █ the marker.
var documents = []struct{ in, want string }{
	{"{ \"z\": 1.50,\r\n \"a\": [1e3, -0, 12345678901234567890123, {}, []] }", `{"z":1.50,"a":[1e3,-0,12345678901234567890123,{},[]]}`},
	{`"<>& é \n"`, `"<>& é \n"`},
	{`{"a":[{"b":{"password":"x","apiKey":7,"X-Auth-Token":["x"],"credentials":{"user":"me"}}}]}`,
		`{"a":[{"b":{"password":"█","apiKey":"█","X-Auth-Token":"█","credentials":"█"}}]}`},
	{`{"pass\u0077ord":"x","note":"TOKEN\u003dx"}`, `{"password":"█","note":"TOKEN=█"}`},
	{`{"input_tokens":12,"token_id":"t1","idempotency_key":"k","key":"k","keyId":"k","has_password":true,"token":null}`,
		`{"input_tokens":12,"token_id":"t1","idempotency_key":"k","key":"k","keyId":"k","has_password":true,"token":null}`},
	{`{"§":1,"¶":2,"█ (2)":3,"note":"use §"}`, `{"█":1,"█ (2)":2,"█ (2) (2)":3,"note":"use █"}`},
	{
		`["deploy","--password","x y","--token",1234,"--api-key=a b","--name","x"]`,
		`["deploy","--password","█","--token","█","--api-key=█","--name","x"]`,
	},
	{
		`["/usr/bin/curl","-u","a:b","-H","Authorization: Bearer abc","-ua:b"]`,
		`["/usr/bin/curl","-u","█","-H","Authorization: Bearer █","-u█"]`,
	},
	{
		`["env","DB_PASSWORD=a b;c","docker","run","-u","1:1","--token","--verbose"]`,
		`["env","DB_PASSWORD=█","docker","run","-u","1:1","--token","--verbose"]`,
	},
	{`["sh","-c","deploy --password x && make"]`, `["sh","-c","deploy --password █ && make"]`},
	{`[{"name":"API_KEY","value":"x"},{"name":"PORT","value":"80"}]`, `[{"name":"API_KEY","value":"█"},{"name":"PORT","value":"80"}]`},
}

func spell(text string) string {
	f := newFaker(4)
	return strings.NewReplacer("§", "ghp_"+f.text(alnum, 36), "¶", "ghp_"+f.text(alnum, 36), "█", redact.Marker).Replace(text)
}

func TestJSON(t *testing.T) {
	for _, doc := range documents {
		if got, err := redact.JSON([]byte(spell(doc.in))); err != nil || string(got) != spell(doc.want) {
			t.Errorf("JSON(%s)\n got %s, %v\nwant %s", doc.in, got, err, spell(doc.want))
		}
	}
}

func TestJSONRefusesBadInputWithoutQuotingIt(t *testing.T) {
	for _, in := range []string{"", " ", "{", "[1,]", `{"§":}`, `{"§":1,"§":2}`, `{"token":"§`, `{} "§"`, "\"\xff\"", "[}",
		strings.Repeat("[", 1<<20)} {
		got, err := redact.JSON([]byte(spell(in)))
		if err == nil || got != nil || strings.Contains(err.Error(), "ghp_") {
			t.Errorf("JSON(%.40q) = %q, %v", in, got, err)
		}
	}
}

func FuzzJSON(f *testing.F) {
	for _, doc := range documents {
		f.Add([]byte(spell(doc.in)))
	}
	f.Fuzz(func(t *testing.T, in []byte) {
		got, err := redact.JSON(in)
		if valid := jsontext.Value(in).IsValid(); valid != (err == nil) {
			t.Fatalf("JSON(%q): %v, but valid is %v", in, err, valid)
		}
		if err != nil {
			return
		}
		if again, err := redact.JSON(got); err != nil || !bytes.Equal(again, got) {
			t.Fatalf("JSON(%q) = %q, and then %q, %v", in, got, again, err)
		}
	})
}

// The baseline only compacts the same audit event.
func BenchmarkAuditEvent(b *testing.B) {
	event := []byte(`{"identity":"operator","device":"dev_7f3a9c21","scope":"operator.approvals","action":"exec.approval.decided",` +
		`"outcome":"ok","source":"127.0.0.1:53211","detail":{"job_id":"job-20270102-8c1f","command":"go test -race ./auth/token/... -count=1",` +
		`"cwd":"/home/dev/src/billing","commit":"3f786850e387550fdab836ed7e6dc881de23001b","input_tokens":1200,` +
		`"reason":"fix the password reset flow"}}`)
	b.Run("String", func(b *testing.B) {
		text := string(event)
		for b.Loop() {
			redact.String(text)
		}
	})
	b.Run("JSON", func(b *testing.B) {
		for b.Loop() {
			if _, err := redact.JSON(event); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("baseline", func(b *testing.B) {
		for b.Loop() {
			if _, err := jsontext.AppendFormat(nil, event); err != nil {
				b.Fatal(err)
			}
		}
	})
}
