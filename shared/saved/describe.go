package saved

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// What [Describe] says of the files that some caller takes, or has advice for.
const (
	KeySet      = "a key set"
	Record      = "a record"
	Attestation = "an attestation that no control plane has sealed"
	Checkpoint  = "a signed checkpoint"
	Settings    = "a host's config.json5"
	HostList    = "a list of hosts"
	AuditLog    = "an audit log"
	Empty       = "empty"
	Array       = "a JSON array"
	Page        = "an HTML or XML page, probably a saved error or sign-in page"
)

// What it says of a file that is neither ours nor an HTTP error.
const (
	OtherJSON = "some other JSON object"
	NotJSON   = "not a JSON object"
)

// GetAgain is the next step for a file that has no name.
const GetAgain = "get the file again as it was written, unpacked and with no HTTP headers"

const httpError = "a saved HTTP error"

// A Mistake is a file given in the wrong place. Its value says what the file is.
type Mistake string

func (m Mistake) Error() string { return "it is " + string(m) }

// Misplaced returns a [Mistake] or [ErrEncoding] if text is known for something
// other than the expected kinds, and nil if it is one of them or unknown.
func Misplaced(text []byte, expected ...string) error {
	if unmarked().Match(head(bytes.TrimLeft(text, space))) {
		return ErrEncoding
	}
	if kind := Describe(text); kind != OtherJSON && kind != NotJSON && !slices.Contains(expected, kind) {
		return Mistake(kind)
	}
	return nil
}

// Describe names what a file holds: "a key set", "a saved HTTP error (…)". It
// quotes nothing but an error's message, since the file may be a secret.
func Describe(text []byte) string {
	text = bytes.TrimLeft(text, space)
	switch {
	case len(text) == 0:
		return Empty
	case text[0] == '[' && describeJSON(text[1:]) == HostList:
		return HostList
	case text[0] == '[':
		return Array
	}
	return cmp.Or(describeText(head(text)), describeJSON(text))
}

func head(text []byte) []byte { return text[:min(len(text), 4096)] }

// lazy compiles a pattern late, because every hook call starts this program.
func lazy(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// unmarked matches the start of UTF-16 that was read as UTF-8, and of JSON in UTF-8 that was read as UTF-16.
var unmarked = lazy(`^(\x{fffd}{2})?([^\0]\0[^\0]\0|\0[^\0]\0[^\0])|^[\x{227b}\x{7b22}]`)

const (
	comments   = `(?:\s|//.*\n|/\*(?s:.*?)\*/)*`
	statusText = `Bad Request|Unauthorized|Forbidden|(?:page )?not found|Too Many Requests|` +
		`Internal Server Error|Bad Gateway|Service Unavailable|Gateway Time-?out`
)

// texts are tried in order. A pattern's group is an HTTP error's message. A host's
// secrets are among them, since the first line of a plan goes into a record.
var texts = []struct {
	pattern func() *regexp.Regexp
	kind    string
}{
	{lazy(`(?is)^(?:HTTP/[\d.]+ |<.*?<title>\s*)([45]\d\d\b[^<\r\n]*)`), httpError},
	{lazy(`(?i)^([45]\d\d:? (?:` + statusText + `))\s*$`), httpError},
	{lazy(`^<`), Page},
	{lazy(`^[^\s{\[]\S*\s+\d+\s+[A-Za-z0-9+/]{43}=`), Checkpoint},
	{lazy(`^` + comments + `\{` + comments + `(?:record|integrity|exec|sandbox)\s*:`), Settings},
	{lazy(`^(?:#.*\n)*export KIWI_|^-----BEGIN |^(?:[0-9a-fA-F]{64}|[A-Za-z0-9+/]{43}=|[A-Za-z0-9+/]{86}==)\s*$`), "a key or a token"},
}

func describeText(text []byte) string {
	for _, t := range texts {
		match := t.pattern().FindSubmatch(text)
		if len(match) > 1 {
			return fmt.Sprintf("%s (%.200q)", t.kind, bytes.TrimSpace(match[1]))
		}
		if match != nil {
			return t.kind
		}
	}
	return ""
}

// otherText returns the error for text that is known for something other than JSON.
func otherText(text []byte) error {
	if unmarked().Match(head(text)) {
		return ErrEncoding
	}
	if kind := describeText(head(text)); kind != "" {
		return Mistake(kind)
	}
	return nil
}

// objects are known by their members, and tried in order.
var objects = []struct{ members, kind string }{
	{"ver checkpoint records", "a bundle"},
	{"ver prev_record_hash", Record},
	{"ver exec_signature", Attestation},
	{"daemon_id pinned_keys", "a host's enrolment, which holds its token"},
	{"daemon_id public_key", HostList},
	{"ok key_source", "a verdict of `countersign verify`"},
	{"ts action prev hash", AuditLog},
	{"seq lineHash", "the head of an audit log"},
	{"patterns entries signature", "an integrity registry"},
}

var errorStatus = lazy(`^[45]\d\d$`)

func describeJSON(text []byte) string {
	doc, more := members(text)
	if doc == nil {
		return NotJSON
	}
	lacks := func(name string) bool { return doc[name] == nil }
	for _, o := range objects {
		switch {
		case slices.ContainsFunc(strings.Fields(o.members), lacks):
		case o.kind == Record && more:
			return "a chain of records"
		default:
			return o.kind
		}
	}
	say := func(name string) string { return string(bytes.Trim(doc[name], `"`)) }
	message := cmp.Or(say("detail"), say("message"), say("Message"), say("title"))
	switch {
	case !lacks("keys") && len(doc) == 1:
		return KeySet
	case message != "" && errorStatus().MatchString(say("status")):
		return fmt.Sprintf("%s (%s: %.200q)", httpError, say("status"), message)
	case len(doc) == 1 && (!lacks("message") || !lacks("Message")):
		return fmt.Sprintf("%s (%.200q)", httpError, message)
	}
	return OtherJSON
}

// members returns the first members of the object that starts text, or nil, and whether more text follows it.
func members(text []byte) (doc map[string][]byte, more bool) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(text), lenient...)
	if token, _ := dec.ReadToken(); token.Kind() != '{' {
		return nil, false
	}
	doc = map[string][]byte{}
	for {
		token, err := dec.ReadToken()
		if token.Kind() == '}' {
			return doc, len(bytes.TrimSpace(text[dec.InputOffset():])) > 0
		}
		name := token.String()
		value, valueErr := dec.ReadValue()
		if err != nil || valueErr != nil {
			return nil, false
		}
		if len(doc) < 64 {
			doc[name] = bytes.Clone(head(value))
		}
	}
}
