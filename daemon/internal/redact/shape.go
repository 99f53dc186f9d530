package redact

import (
	"strings"
	"sync"

	"github.com/countersign/countersign/shared/wire"
)

// A shape is a kind of secret that announces itself by a prefix, and that the rule set lacks or takes only in part.
type shape struct {
	prefix string
	// length returns how much of the text after the prefix is secret, or 0.
	// It reads far only when it succeeds, which keeps the scan linear.
	length func(rest string) int
	// anywhere is for prefixes that no word ends in; "sk-" ends "task-".
	anywhere bool
}

// shapeIndex finds the shapes that may start with two given bytes.
type shapeIndex struct {
	second [256]uint64 // a bit for each second byte, modulo 64
	shapes [256][]shape
}

var knownShapes = sync.OnceValue(func() *shapeIndex {
	index := new(shapeIndex)
	add := func(anywhere bool, length func(string) int, prefixes ...string) {
		for _, p := range prefixes {
			index.second[p[0]] |= 1 << (p[1] % 64)
			index.shapes[p[0]] = append(index.shapes[p[0]], shape{p, length, anywhere})
		}
	}
	const anywhere, wholeWord = true, false
	add(anywhere, run(isName, 8), OwnPrefixes()...)
	add(anywhere, run(isBase64URL, 20), "GOCSPX-")
	add(anywhere, run(isBase64, 20), "hooks.slack.com/services/")
	add(wholeWord, run(isName, 20), "ghs_")                           // the long form has dots
	add(wholeWord, run(isBase64, 60), "IQoJb3JpZ2lu", "FwoGZXIvYXdz") // AWS session tokens
	add(wholeWord, run(isBase64URL, 20), "sk-ant-")                   // the set has no login tokens
	add(wholeWord, randomKey, "sk-")
	add(wholeWord, run(isAlnum, 30), "hf_", "whsec_")
	add(wholeWord, run(isName, 30), "ya29.")
	add(wholeWord, jwt, "eyJ")
	add(anywhere, privateKey, "-----BEGIN ")
	return index
})

// byShape hides the secrets that can be told wherever they stand.
func byShape(s string) string {
	index, scan, e := knownShapes(), ruleScan{keywordIndex: knownKeywords(), text: s}, editor{text: s}
	for i := 0; i+1 < len(s); i++ {
		var found span
		if index.second[s[i]]>>(s[i+1]%64)&1 != 0 {
			found = index.find(s, i, e.done)
		}
		if scan.mayHit(i) {
			if token := scan.find(i, e.done); token.to > found.to {
				found = token
			}
		}
		if found.found() {
			e.hide(found)
			i = max(i, e.done-1)
		}
	}
	return e.result()
}

// find returns the secret that starts at i. The one before it ended at floor.
func (index *shapeIndex) find(s string, i, floor int) span {
	for _, shape := range index.shapes[s[i]] {
		rest, ok := strings.CutPrefix(s[i:], shape.prefix)
		if !ok || !shape.anywhere && i != floor && !startsWord(s, i) {
			continue
		}
		if n := shape.length(rest); n > 0 {
			end := i + len(shape.prefix) + n
			if at(s, end) == '_' { // it ran into the prefix of another token
				end = skip(s, end, isBase64URL)
			}
			return span{i, end}
		}
	}
	return span{}
}

// startsWord also holds after the escapes \n and %20, and after a terminal's colour code.
func startsWord(s string, i int) bool {
	before := at(s, i-1)
	return !isAlnum(before) || at(s, i-2) == '\\' || at(s, i-3) == '%' ||
		before == 'm' && strings.Contains(s[max(0, i-16):i], "\x1b[")
}

// run accepts at least atLeast bytes of a class, less a sentence's full stop.
func run(class func(byte) bool, atLeast int) func(string) int {
	return func(rest string) int {
		if n := len(strings.TrimRight(rest[:skip(rest, 0, class)], ".")); n >= atLeast {
			return n
		}
		return 0
	}
}

// randomKey tells a key from a slug such as sk-learn-upgrade-to-version-2.
func randomKey(rest string) int {
	head := rest[:min(len(rest), 64)]
	head = head[:skip(head, 0, isBase64URL)]
	if len(head) < 20 || skip(head, 0, isAlnum) < 20 && (!some(head, isUpper) || !some(head, isDigit)) {
		return 0
	}
	return skip(rest, 0, isBase64URL)
}

// jwt takes a header and what follows its dot, so that a token cut short goes too.
func jwt(rest string) int {
	const longHeader = 256 // it holds certificates, and isn't read to its dot
	header := skip(rest[:min(len(rest), longHeader)], 0, isBase64URL)
	if header < 7 || header < longHeader && at(rest, header) != '.' {
		return 0
	}
	return run(isName, 16)(rest)
}

// privateKey takes a PEM or PGP private key to its end line or, when the text
// was cut short, to the end of its base64.
func privateKey(rest string) int {
	const dashes = "-----"
	label, _, ok := strings.Cut(rest[:min(len(rest), 64)], dashes)
	if !ok || !strings.Contains(label, "PRIVATE KEY") {
		return 0
	}
	body := len(label) + len(dashes)
	if n := strings.Index(rest[body:], dashes); n >= 0 {
		if last := dashes + "END " + label + dashes; strings.HasPrefix(rest[body+n:], last) {
			return body + n + len(last)
		}
	}
	end := 0
	for i := body; ; i = end {
		i = skip(rest, i, func(c byte) bool { return isSpace(c) || c == '\\' })
		next := skip(rest, i, isBase64)
		switch line := rest[i:next]; {
		case len(line) >= 16, line == "r", line == "n": // the last two are from \r\n, escaped
			end = next
		case end > 0 && line != "" && next == len(rest):
			return next
		default:
			return end
		}
	}
}

// OwnPrefixes returns how our own secrets start: tokens, invites, device tokens and webhook secrets.
func OwnPrefixes() []string {
	return []string{wire.TokenPrefix, wire.InvitePrefix, "csdev_", wire.WebhookSecretPrefix}
}
