package inputs

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
)

// A layout says which ways of saving apply to a file.
type layout int

const (
	plain   layout = iota
	oneJSON        // it may be pretty-printed too
	stream         // it may also be joined from a file for each line
)

const mark = "\ufeff"

func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

func utf16(order unicode.Endianness, text string) string {
	return must(unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf(text)))
}

func eachLine(save func(string) string) func(string) string {
	return func(text string) (joined string) {
		for line := range strings.Lines(text) {
			joined += save(line)
		}
		return joined
	}
}

var ways = []struct {
	name  string
	needs layout
	save  func(string) string
}{
	{"with a byte-order mark", plain, func(text string) string { return mark + text }},
	{"with CRLF", plain, crlf},
	{"by PowerShell", plain, func(text string) string { return utf16(unicode.LittleEndian, text) }},
	{"as big-endian UTF-16", plain, func(text string) string { return utf16(unicode.BigEndian, text) }},
	{"with blank lines", plain, eachLine(func(line string) string { return "\n" + line + " \t\n" })},
	{"with stray spaces", plain, eachLine(func(line string) string { return "  " + strings.TrimSpace(line) + " \t\n" })},
	{"with no last newline", plain, strings.TrimSpace},
	{"pretty-printed", oneJSON, eachLine(func(line string) string {
		return string(must(jsontext.AppendFormat(nil, []byte(line), jsontext.Multiline(true)))) + "\n"
	})},
	{"joined, each part with a mark", stream, eachLine(func(line string) string { return mark + line })},
	{"joined, with marks and no newlines", stream, eachLine(func(line string) string { return mark + strings.TrimSpace(line) })},
	{"joined from PowerShell's files", stream, eachLine(func(line string) string { return utf16(unicode.LittleEndian, line) })},
}

// A reader is a script that reads the file named "in", and prints what it made of it.
type reader struct {
	sample string
	layout layout
	script string
	// shows is part of what the script prints for the sample.
	shows string
}

const (
	verifyIn = "countersign verify in --keys keys --json"
	configIn = `export KOLO_HOME="$PWD/other"; mkdir -p other; cp in other/config.json5; countersign integrity init --dry-run`
	planIn   = job + `--plan in -- true > out; countersign show "$(tail -n 1 out)" --json | grep -o '"plan_summary":"[^"]*"'`
	// job is a command that runs one, less its last flags.
	job = "countersign run --task t --guard true --sandbox none "
)

var readers = []reader{
	{"record", oneJSON, verifyIn, `"records":1,`},
	{"chain", stream, verifyIn, `"records":5,`},
	{"bundle", oneJSON, verifyIn, `"job_id":"a"`},
	{"keys", oneJSON, "countersign verify chain --keys in", "Verified"},
	{"hosts", oneJSON, "countersign verify chain --keys keys --hosts in", "under pinned keys"},
	{"checkpoint", plain, "countersign verify chain --keys keys --checkpoint in", "against the signed checkpoint"},
	// A job that is told differently the second time is refused.
	{"jobs", stream, "countersign attest in --json", `"job_id":"b"`},
	{"events", stream, `countersign audit append < in > seqs; wc -l < seqs
		countersign audit tail -n 2 --json | grep -o '"action".*"detail":{[^}]*}'`, "é😀"},
	{"plan.json", oneJSON, planIn, "é😀"},
	{"plan.md", plain, planIn, "é😀"},
	{"config", plain, configIn, "é😀.md"},
	{"key", plain, `cp in .kolo/secrets/integrity.key; countersign integrity status --json | grep -o '"policy_hash":"[^"]*"'`, "sha256:"},
	{"registry", plain, `cp in .kolo/integrity/registry.json
		countersign integrity status --json | grep -o '"policy_hash":"[^"]*"'`, "sha256:"},
	{"settings", oneJSON, `cp in .claude/settings.local.json; cp in .claude/settings.json
		countersign hook install claude --print > out; tr -d ' \t\r\n' < out`, "é😀"},
	{"call", oneJSON, `countersign hook generic < in 2>&1 || true`, "é😀.md: it is a registered policy file"},
	{"invite", plain, `export KOLO_HOME="$(mktemp -d "$PWD/host.XXXXXX")"
		countersign enroll - < in > out; grep -o 'in org demo' out`, "demo"},
}

// withSamples returns an enrolled host whose folder has a file of each kind.
func withSamples(t *testing.T) host {
	h := startSite(t).newHost(t)
	for name, text := range map[string]string{
		"jobs":      `{"job_id":"a","intent":{"task":"é😀` + mark + `"}}` + "\n" + `{"job_id":"b"}`,
		"events":    `{"action":"one","detail":{"a":"é😀"}}` + "\n" + `{"action":"two","detail":{"b":[1,2]}}`,
		"plan.json": `{"summary":"é😀"}`,
		"plan.md":   "---\nowner: x\n---\n# é😀\nFirst this.",
		"config":    "// mine\n{\nintegrity: {paths: ['~/*😀.md']},\n}",
		"settings":  `{"env":{"A":"é😀"}}`,
		"call":      `{"tool":"write","params":{"path":"é😀.md"}}`,
		"é😀.md":     "Be careful.",
		"gateway":   `{"message":"Forbidden"}`,
		"page":      "<html><head><title>502 Bad Gateway</title></head></html>",
		"headers":   "HTTP/1.1 401 Unauthorized\n\n{}",
	} {
		h.write(name, text+"\n")
	}
	h.output(enrol + `cp config .kolo/config.json5; countersign integrity init; countersign attest jobs
		countersign export --save-checkpoint checkpoint > chain; countersign show a --json > record; countersign bundle a > bundle
		countersign org hosts list --keys > hosts; countersign org hosts list --json > host-list
		countersign org invite --ephemeral --expires 1h > invite
		cp .kolo/secrets/integrity.key key; cp .kolo/integrity/registry.json registry; cat .kolo/audit/audit-*.jsonl > log`)
	url := h.output(`printf %s "$KIWI_API_URL"`)
	h.write("keys", get(url+"/.well-known/kiwi-signing-keys.json"))
	h.write("problem", get(url+"/api/v1/jobs/a/record"))
	return h
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	h := withSamples(t)
	for _, r := range readers {
		sample := h.output("cp " + r.sample + " in; cat in")
		want := h.output(r.script)
		if !strings.Contains(want, r.shows) {
			t.Errorf("%s gives %s, without %q", r.sample, want, r.shows)
		}
		for _, way := range ways {
			if way.needs > r.layout {
				continue
			}
			h.write("in", way.save(sample))
			if got, stderr, state := h.run(r.script, nil); got != want || !state.Success() {
				t.Errorf("%s saved %s: %v\n%s%s\nwant %s", r.sample, way.name, state, got, stderr, want)
			}
		}
	}
}

func TestTokensWithStraySpaces(t *testing.T) {
	t.Parallel()
	h := startSite(t).newHost(t)
	for i, padded := range []string{" %s ", "\t%s\r\n", "\u00a0%s\u00a0"} {
		pad := func(value string) string { return `"` + fmt.Sprintf(padded, value) + `"` }
		h.output(fmt.Sprintf(`export KIWI_API_URL=%s KIWI_TOKEN=%s KOLO_HOME="$PWD/%d"; countersign enroll %s
			echo '{"job_id":"job%[3]d"}' | KOLO_HOME="$KOLO_HOME.ci" KIWI_INVITE=%[4]s countersign attest -`,
			pad("$KIWI_API_URL"), pad("$KIWI_TOKEN"), i, pad("$(countersign org invite)")))
	}
}

func TestAFileInTheWrongPlaceIsNamed(t *testing.T) {
	t.Parallel()
	h := withSamples(t)
	names := map[string]string{
		"record": "a record", "chain": "a chain", "bundle": "a bundle", "keys": "a key set", "checkpoint": "a signed checkpoint",
		"host-list": "a list of hosts", "log": "an audit log", "registry": "an integrity registry", "config": "a host's config.json5",
		"key": "a key or a token", ".kolo/secrets/daemon.key": "a key or a token", ".kolo/secrets/enrolment.json": "a host's enrolment",
		"problem": "a saved HTTP error (401", "gateway": `a saved HTTP error ("Forbidden")`,
		"page": `a saved HTTP error ("502 Bad Gateway")`, "headers": `a saved HTTP error ("401 Unauthorized")`,
	}
	// Each script has the files that it takes, or that it reads line by line and names as records.
	for script, takes := range map[string][]string{
		verifyIn:                             {"record", "chain", "bundle"},
		"countersign verify chain --keys in": {"keys"},
		"countersign verify chain --keys keys --hosts in":      {"keys"},
		"countersign verify chain --keys keys --checkpoint in": {"checkpoint"},
		"countersign attest in":                                {"record", "chain"},
		"countersign audit append < in":                        {"chain"},
		planIn:                                                 nil,
		configIn:                                               {"config"},
	} {
		for file, name := range names {
			if slices.Contains(takes, file) {
				continue
			}
			text := h.output("cat " + file)
			for _, saved := range []string{text, utf16(unicode.LittleEndian, text)} {
				h.write("in", saved)
				if _, stderr, state := h.run(script, nil); state.Success() || !strings.Contains(stderr, "it is "+name) {
					t.Errorf("%s, given %s as %.20q: %v\n%s", script, file, saved, state, stderr)
				}
			}
		}
	}
}
