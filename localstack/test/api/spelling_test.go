package api

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"

	"github.com/countersign/countersign/shared/record/recordtest"
	"github.com/countersign/countersign/shared/wire"
)

func pretty(text []byte) []byte {
	value := jsontext.Value(slices.Clone(text))
	must(0, value.Indent())
	return value
}

func crlf(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n")) }

// Each way of saving takes JSON values and returns the file that holds them.
var waysOfSaving = map[string]func(values ...[]byte) []byte{
	"BOM":         func(v ...[]byte) []byte { return append([]byte("\ufeff"), bytes.Join(v, []byte("\n"))...) },
	"CRLF":        func(v ...[]byte) []byte { return append(bytes.Join(v, []byte("\r\n")), "\r\n"...) },
	"blank-lines": func(v ...[]byte) []byte { return fmt.Appendf(nil, "\n \n%s\n\n", bytes.Join(v, []byte("\n\t\n"))) },
	"pretty":      prettyAll,
	"PowerShell": func(v ...[]byte) []byte {
		return must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(crlf(prettyAll(v...))))
	},
}

func prettyAll(values ...[]byte) (file []byte) {
	for _, value := range values {
		file = append(append(file, pretty(value)...), '\n')
	}
	return file
}

func TestEveryBodyIsReadHoweverItWasSaved(t *testing.T) {
	s := start(t, inMemory)
	for way, save := range waysOfSaving {
		t.Log(way)
		admin := s.org(way)
		h, github := admin.host(), admin.hook()
		token := admin.do("POST /api/v1/tokens", save([]byte(`{"scope":"read","name":"é"}`))).is(http.StatusCreated)
		invite := admin.do("POST /api/v1/invites", save([]byte(`{"fleet_id":"ci"}`))).is(http.StatusCreated)
		again := admin.do("POST /api/v1/daemons", save(must(json.Marshal(h.request)))).is(http.StatusCreated)
		if decoded[wire.Token](token).Name != "é" || decoded[wire.Invite](invite).FleetID != "ci" ||
			decoded[wire.Daemon](again).Token != h.token {
			t.Errorf("got %s%s%s", token.body, invite.body, again.body)
		}

		// A replay shows that the clean attestation is the one that was sealed.
		jobs := [][]byte{h.sign("a", fullJob), h.sign("b", task("naïve\r\n😀")), h.sign("c")}
		h.attest(save(jobs[0])).is(http.StatusCreated)
		results := h.attestMany(save(jobs[1:]...))
		if len(results) != 2 || results[0].Status != http.StatusCreated || results[1].Status != http.StatusCreated {
			t.Errorf("got %+v", results)
		}
		for _, job := range jobs {
			h.attest(job).is(http.StatusOK)
		}
		github.deliver(wire.EventPullRequest, save(mergeEvent)).recorded(true)
		admin.awaitLink(1)
		h.do("POST /api/v1/host-key", save(must(json.Marshal(h.keyRequest(recordtest.Key(way)))))).is(http.StatusOK)
	}
}

func TestABrokenEntryOfABatchHoldsUpNoOther(t *testing.T) {
	h := start(t, inMemory).org("acme").host()
	lines := func(text []byte) int { return bytes.Count(text, []byte("\n")) + 1 }
	first, cut, second := pretty(h.sign("a")), pretty(h.sign("cut"))[:500], pretty(h.sign("b"))
	var got, want []string
	var body []byte
	for _, entry := range []struct {
		text   []byte
		status int
	}{{first, 201}, {cut, 400}, {second, 201}, {[]byte(`{"ver":`), 400}, {h.sign("c"), 201}, {[]byte("junk"), 400}, {h.sign("d"), 201}} {
		want = append(want, fmt.Sprint(lines(body), entry.status))
		body = append(append(body, entry.text...), '\n')
	}
	for _, result := range h.attestMany(body) {
		got = append(got, fmt.Sprint(result.Line, result.Status))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got the lines and statuses %q, want %q", got, want)
	}
}

func TestATokenIsReadWithStraySpaces(t *testing.T) {
	admin := start(t, inMemory).org("acme")
	for _, header := range []string{"Bearer T", "  Bearer   T  ", "Bearer\tT\t", "bearer T", "Bearer \u00a0T\u00a0"} {
		admin.do("GET /api/v1/whoami", nil, "Authorization", strings.Replace(header, "T", admin.token, 1)).is(http.StatusOK)
	}
	for _, header := range []string{"T", "Bearer", "Bearer T T", "Bearer Bearer T"} {
		admin.do("GET /api/v1/whoami", nil, "Authorization", strings.ReplaceAll(header, "T", admin.token)).is(http.StatusUnauthorized)
	}
}
