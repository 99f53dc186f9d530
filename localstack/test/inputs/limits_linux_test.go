package inputs

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/countersign/countersign/shared/wire"
)

const (
	maxMemory = 256 << 20
	// endless is as good as no end, and still ends a program that would read for ever.
	endless = 1 << 30
)

// An input is start, then unit until size bytes are reached, then end. It is never
// held whole, since a child's peak memory starts from this process's.
type input struct {
	start, unit string
	size        int64
	end         string
}

func (in input) reader() io.Reader {
	unit := cmp.Or(in.unit, " ")
	block := &cycle{text: strings.Repeat(unit, 1+4096/len(unit))}
	return io.MultiReader(strings.NewReader(in.start), io.LimitReader(block, in.size-in.size%int64(len(unit))), strings.NewReader(in.end))
}

type cycle struct {
	text string
	at   int
}

func (c *cycle) Read(p []byte) (int, error) {
	n := copy(p, c.text[c.at:])
	c.at = (c.at + n) % len(c.text)
	return n, nil
}

// A trial gives a script its input on stdin. With a limit, the script must fail and name it.
type trial struct {
	name, script string
	input        input
	limit        string
}

// attempt logs what a trial took; `go test -v` shows it.
func (s site) attempt(t *testing.T, c trial) {
	h := s.newHost(t)
	h.write("keys", get(s.url+wire.KeysPath))
	began := time.Now()
	_, stderr, state := h.run(c.script, c.input.reader())
	peak := state.SysUsage().(*syscall.Rusage).Maxrss << 10
	t.Logf("%d MiB, %v of CPU, %v",
		peak>>20, (state.UserTime() + state.SystemTime()).Round(time.Millisecond), time.Since(began).Round(time.Millisecond))
	if state.Success() != (c.limit == "") || !strings.Contains(stderr, c.limit) || peak > maxMemory {
		t.Errorf("%v, with a peak of %d MiB; want %q in\n%.1000s", state, peak>>20, c.limit, stderr)
	}
}

const (
	verifyStdin = "countersign verify - --keys keys"
	attest      = enrol + "countersign attest -"
	hook        = "countersign hook generic"
	command     = `{"tool":"exec","params":{"command":"`
	settings    = "cat > .kolo/config.json5; countersign integrity init"
	count       = "100,000 other JSON values"
)

func TestRefusalsPastEachLimit(t *testing.T) {
	s := startSite(t)
	// A server that is not the API, and never ends its answer.
	flood := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.Copy(w, input{size: endless}.reader())
	}))
	t.Cleanup(flood.Close)

	for _, c := range []trial{
		{"record", verifyStdin, input{`{"a":"`, "x", 256 << 10, `"}`}, "limit of 256 KiB"},
		{"record, endless", verifyStdin, input{`{"a":"`, "x", endless, ""}, "limit of 2 MiB"},
		{"record, endless space", verifyStdin, input{size: endless}, "limit of 2 MiB"},
		{"record, endless marks", verifyStdin, input{"", mark, endless, ""}, "limit of 2 MiB"},
		{"record, endless depth", verifyStdin, input{"", `{"a":`, endless, ""}, "32 levels"},
		{"record, many at the limit", verifyStdin, input{"", `{"a":[` + strings.Repeat("0,", 1<<20-8) + "0]}", endless, ""}, "limit of 256 KiB"},
		{"bundle, endless", verifyStdin, input{`{"ver":"countersign/bundle/v1","records":[`, "{},", endless, ""}, "limit of 2 MiB"},
		{"key set, endless", "countersign verify keys --keys /dev/stdin", input{size: endless}, "limit is 16 MiB"},
		{"key set, many values", "countersign verify keys --keys keys --hosts /dev/stdin", input{`{"keys":[`, "{},", 15 << 20, "{}]}"}, count},
		{"key set, endless download", "countersign verify keys --keys " + flood.URL, input{}, "8 MiB"},
		{"answer, endless", "KIWI_API_URL=" + flood.URL + " countersign org invite", input{}, "8 MiB"},
		{"checkpoint, endless", "countersign verify keys --keys keys --checkpoint -", input{size: endless}, "limit is 64 KiB"},
		{"invite, endless", "countersign enroll -", input{size: endless}, "limit is 4 KiB"},
		{"attest, endless", attest, input{`{"job_id":"`, "x", endless, ""}, "limit is 64 MiB"},
		{"attest, many workers", attest, input{`{"job_id":"a","execution":{"workers":[`, "{},", 60 << 20, "{}]}}"}, count},
		{"attest, many files in an array", attest,
			input{`[{"job_id":"a","subject":{"files_touched":[`, `"a",`, 60 << 20, `"a"]}}]`}, "1,000,000 strings"},
		{"attest, task", attest, input{`{"job_id":"a","intent":{"task":"`, "x", 64<<10 + 1, `"}}`}, "limit of 64 KiB"},
		{"task", enrol + `countersign run --guard true --sandbox none --task "$(cat)" -- true`, input{"", "x", 64<<10 + 1, ""}, "64 KiB"},
		{"guard", enrol + `countersign run --task t --sandbox none --guard "$(cat)" -- true`, input{"", "x", 16<<10 + 1, ""}, "16 KiB"},
		{"plan, endless", enrol + job + "--plan - -- true", input{"", "x", endless, ""}, "limit of 16 MiB"},
		{"plan, many values", enrol + job + "--plan - -- true", input{`{"reference_job_ids":[`, `"",`, 15 << 20, `""]}`}, "1,000,000 strings"},
		{"rounds", enrol + job + "--rounds 101 -- true", input{}, "100"},
		{"critic", enrol + job + "--critic 'yes | head -c 2000000' -- true", input{}, "over 1 MiB"},
		{"event, endless", "countersign audit append", input{`{"action":"`, "x", endless, ""}, "limit is 1 MiB"},
		{"settings", settings, input{size: 1<<20 + 1}, "limit is 1 MiB"},
		{"pattern", settings, input{`{integrity: {paths: ['`, "{a,b}", 65, "']}}"}, "4096 alternatives"},
		{"patterns together", settings, input{`{integrity: {paths: [`, "'" + strings.Repeat("{a,b}", 12) + "',", 1<<20 - 64, "]}}"}, "4 MiB"},
		{"pattern, long", settings, input{`{integrity: {paths: ['`, "{a}", 1<<20 - 64, "']}}"}, "4 KiB"},
		{"agent's settings", "cat > .claude/settings.json; countersign hook install claude", input{size: 16<<20 + 1}, "limit is 16 MiB"},
		{"agent's settings, many values", "cat > .claude/settings.json; countersign hook install claude",
			input{`{"hooks":{"PreToolUse":[`, "{},", 15 << 20, "{}]}}"}, count},
		{"registry", "mkdir .kolo/integrity; truncate -s 257M .kolo/integrity/registry.json; countersign integrity status >&2",
			input{}, "limit is 256 MiB"},
		{"registry's key", "echo a > a.md; echo \"{integrity: {paths: ['~/a.md']}}\" | (" + settings + "); " +
			"cat >> .kolo/secrets/integrity.key; countersign integrity status >&2",
			input{size: 4 << 10}, "limit is 4 KiB"},
		{"tool call, endless", hook, input{command, "x", endless, ""}, "16 MiB"},
		{"tool call, many values", hook, input{`{"tool":"read","params":{"a":[`, "{},", 15 << 20, "{}]}}"}, count},
		{"tool call, many values in a string", hook, input{`{"tool":"read","params":"{\"a\":[`, "{},", 15 << 20, `{}]}"}`}, count},
		{"tool call, many paths", hook,
			input{`{"tool":"read","cwd":"` + strings.Repeat("a", 4000) + `","params":{"path":[`, `"a",`, 3 << 20, `"a"]}}`}, "1000 paths"},
		{"tool call, a long folder for each path", hook,
			input{`{"tool":"read","params":{"path":[` + strings.Repeat(`"a",`, 999) + `"a"]},"cwd":"`, "a", 15 << 20, `"}`}, "16 MiB"},
		{"command", hook, input{command, "x", 256<<10 + 1, `"}}`}, "256 KiB"},
		{"command, many words", hook, input{command, "a ", 4 << 20, `"}}`}, "256 KiB"},
		{"command, brackets", hook, input{command, "$(", 256 << 10, `"}}`}, "16,000 opening brackets"},
		{"command, depth", hook, input{command, "time ", 256<<10 - 8, `a"}}`}, "1,000 levels"},
		{"command, never closed", hook, input{command, "until ", 256 << 10, `"}}`}, "64 KiB"},
		{"command, many statements in one", hook, input{command + "{ ", "a;", 256<<10 - 8, `}"}}`}, "200,000 steps"},
		{"command, many options", hook, input{command + "rm -", "r", 256<<10 - 8, `"}}`}, "128 MiB"},
		{"command, many options of tar", hook, input{command + "tar ", "x", 256<<10 - 8, `"}}`}, "128 MiB"},
		{"command, wildcards", hook, input{command + "rm AGENTS.md", "*", 4097, `"}}`}, "4,096 wildcards"},
		{"command, steps", hook, input{command, "a;", 256 << 10, `"}}`}, "200,000 steps"},
		{"command, expansion", hook, input{command + "x=" + strings.Repeat("x", 1<<15) + "; echo ", "$x", 4000, `"}}`}, "128 MiB"},
		{"inline script", hook, input{command + "python3 -c '", "1;", 250_000, `1'"}}`}, "200,000 steps"},
		{"patch", hook, input{`{"tool":"apply_patch","params":{"input":"`, `--- a\n+++ b\n`, 15 << 20, `"}}`}, "20,000 files"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s.attempt(t, c)
		})
	}
}

func TestLargeInputsWithinTheLimits(t *testing.T) {
	s := startSite(t)
	const step = `{"step":1,"phase":"actor","outcome":"proposed"},`
	for _, c := range []trial{
		{"a job that touched 200,000 files", attest,
			input{`{"job_id":"files","subject":{"files_touched":[`, `"src/some/folder/and/file.go",`, 6 << 20, `"a"]}}`}, ""},
		{"a job of 20,000 steps", attest,
			input{`{"job_id":"steps","execution":{"workers":[{"steps":[`, step, int64(20_000 * len(step)), "{}]}]}}"}, ""},
		{"an event at the limit", "countersign audit append; countersign audit verify",
			input{`{"action":"a","detail":[`, "{},", 1<<20 - 64, "{}]}"}, ""},
		{"a plan at the limit", enrol + job + "--plan - -- true", input{"", "x", 16 << 20, ""}, ""},
		{"an agent that prints 8 MiB of JSON", enrol + "cat > out; " + job + "-- cat out", input{`{"error":[`, "{},", 8<<20 - 64, "{}]}"}, ""},
		{"a written file at the limit", hook, input{`{"tool":"write","params":{"path":"a","content":"`, "x", 16<<20 - 64, `"}}`}, ""},
		{"a here-document of 256 KiB", hook, input{command + `cat > a <<'EOF'\n`, `total = add(total, $next);\n`, 256 << 10, `EOF"}}`}, ""},
		{"a word of many parts", hook, input{command, "$a", 256 << 10, `"}}`}, ""},
		{"a word of 4,096 wildcards", hook, input{command + "echo ", "*/", 2 * 4096, `"}}`}, ""},
		{"a command of 20,000 arguments", hook, input{command + "gofmt -l ", "src/a.go ", 180_000, `"}}`}, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s.attempt(t, c)
		})
	}
}

func TestServersRefusePastEachLimit(t *testing.T) {
	s := startSite(t)
	h := s.newHost(t)
	hostToken := h.output(enrol + `grep -o '` + wire.TokenPrefix + `[A-Za-z0-9_]*' .kolo/secrets/enrolment.json | tr -d '\n'`)
	gateway := h.serve("countersign serve --listen 127.0.0.1:0")
	const attestations, webhook = "/api/v1/attestations", wire.WebhookPath + "demo"

	for _, c := range []struct {
		server             server
		path, token, media string
		input              input
		status             int
		limit              string
	}{
		{s.server, attestations, hostToken, wire.JSON, input{`{"a":"`, "x", 256 << 10, `"}`}, 413, "256 KiB"},
		{s.server, attestations, hostToken, wire.JSON, input{"", `{"a":`, 1 << 20, ""}, 400, "32 levels"},
		{s.server, attestations, hostToken, wire.NDJSON, input{"", "{}\n", 3 * 501, ""}, 413, "500"},
		{s.server, attestations, hostToken, wire.NDJSON, input{size: 4<<20 + 1}, 413, "4096 KiB"},
		{s.server, attestations, "", wire.JSON, input{size: 32 << 20}, 413, "6 MiB"},
		{s.server, "/api/v1/tokens", s.token, wire.JSON, input{size: 16<<10 + 1}, 413, "16 KiB"},
		{s.server, "/api/v1/tokens", s.token, wire.JSON, input{`{"scope":"read","name":"`, "x", 257, `"}`}, 400, "256"},
		{s.server, "/api/v1/tokens?" + strings.Repeat("x", 10240), s.token, wire.JSON, input{}, 431, "10240 bytes"},
		{s.server, webhook, "", wire.JSON, input{size: 4<<20 + 1}, 413, "4096 KiB"},
		{gateway, "/rpc", "", wire.JSON, input{size: 1<<20 + 1}, 413, "1 MiB"},
		{gateway, "/rpc", "", wire.JSON, input{"[", "{},", 1<<20 - 8, "{}]"}, 200, "32 calls"},
	} {
		began := time.Now()
		status, body, err := post(c.server.url+c.path, c.token, c.media, c.input)
		t.Logf("%.30s, %s: %v", c.path, c.limit, time.Since(began).Round(time.Millisecond))
		if err != nil || status != c.status || !strings.Contains(body, c.limit) {
			t.Errorf("%.40s: got %d %s, %v; want %d and %q", c.path, status, body, err, c.status, c.limit)
		}
	}
	for server, path := range map[server]string{s.server: webhook, gateway: "/rpc"} {
		// A caller that is still sending may find the connection closed, and get no answer.
		status, body, err := post(server.url+path, "", wire.JSON, input{size: endless})
		if err == nil && status != http.StatusRequestEntityTooLarge {
			t.Errorf("an endless body for %s: got %d %s", path, status, body)
		}
		usage := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", server.pid)))
		peak := must(strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(usage)[1]))) << 10
		t.Logf("the server of %s: %d MiB", path, peak>>20)
		if peak > maxMemory {
			t.Error("that is too much memory")
		}
	}
}

func post(url, token, media string, in input) (status int, body string, err error) {
	request := must(http.NewRequest(http.MethodPost, url, in.reader()))
	request.Header.Set("Content-Type", media)
	request.Header.Set("Authorization", "Bearer "+token)
	request.Close = true
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	return answer.StatusCode, string(text), err
}
