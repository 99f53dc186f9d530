package redact

import (
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
)

//go:generate go run ./generate v1.10.1

// A rule is one vendor's token, from the public rule set.
type rule struct {
	start    start
	keywords string // in lower case, with spaces between; the pattern is tried only where one stands
	pattern  string
}

// start says where a rule's match may begin.
type start int

const (
	inWord  start = iota // anywhere, since no word ends in the token's prefix
	atWord               // at the start of a word
	atLabel              // at the vendor's name, in vendor_name = token
)

// These keep the scan linear, although a pattern may read far before it fails.
const (
	longestMatch = 4096
	triesPerWord = 16
)

type keyword struct {
	text string
	rule uint16
	next uint16 // in the same bucket
}

// A keywordIndex finds keywords by their first three bytes. Entry 0 stands for none.
type keywordIndex struct {
	buckets [1 << 13]uint16
	entries []keyword
}

func bucket(s string, i int) uint32 {
	return (uint32(s[i]) | uint32(s[i+1])<<8 | uint32(s[i+2])<<16 | 0x202020) * 0x9e3779b1 >> 19
}

var knownKeywords = sync.OnceValue(func() *keywordIndex {
	index := &keywordIndex{entries: make([]keyword, 1, 2*len(rules))}
	for r := range rules {
		for text := range strings.FieldsSeq(rules[r].keywords) {
			first := &index.buckets[bucket(text, 0)]
			index.entries = append(index.entries, keyword{text, uint16(r), *first})
			*first = uint16(len(index.entries) - 1)
		}
	}
	return index
})

var compiledRules [len(rules)]atomic.Pointer[regexp.Regexp]

func compiled(r uint16) *regexp.Regexp {
	pattern := compiledRules[r].Load()
	if pattern == nil {
		pattern = regexp.MustCompile(`^(?:` + rules[r].pattern + `)`)
		compiledRules[r].Store(pattern)
	}
	return pattern
}

// A ruleScan tries the rules on one text, from left to right.
type ruleScan struct {
	*keywordIndex
	text           string
	wordEnd, tries int
}

// mayHit is cheap enough to ask of every byte.
func (sc *ruleScan) mayHit(i int) bool {
	return i+2 < len(sc.text) && sc.buckets[bucket(sc.text, i)] != 0
}

// find returns the longest token whose keyword is at i, and that starts at floor or later.
func (sc *ruleScan) find(i, floor int) (longest span) {
	s := sc.text
	for n := sc.buckets[bucket(s, i)]; n != 0; n = sc.entries[n].next {
		k := sc.entries[n]
		if !strings.EqualFold(s[i:min(len(s), i+len(k.text))], k.text) {
			continue
		}
		var found span
		if rules[k.rule].start == inWord || i == floor || startsWord(s, i) {
			found = sc.try(k.rule, i)
		}
		// A few tokens have their keyword in the middle or at the end.
		if from := wordStart(s, i, floor); !found.found() && from < i && rules[k.rule].start != atLabel {
			found = sc.try(k.rule, from)
		}
		if found.to > longest.to {
			longest = found
		}
	}
	return longest
}

func wordStart(s string, i, floor int) int {
	floor = max(floor, i-128)
	for i > floor && (isName(s[i-1]) || s[i-1] == '~') {
		i--
	}
	return i
}

// try returns the token of a match that starts at from.
func (sc *ruleScan) try(r uint16, from int) span {
	s := sc.text
	// A prefix that no word ends in is proof enough. The others also begin identifiers.
	certain := rules[r].start == inWord
	if !certain && !nearRandom(s, from) {
		return span{}
	}
	if from >= sc.wordEnd {
		sc.wordEnd, sc.tries = skip(s, from+1, isName), 0
	}
	sc.tries++
	if sc.tries > triesPerWord {
		return span{}
	}
	line, _, _ := strings.Cut(s[from:min(len(s), from+longestMatch)], "\n")
	match := compiled(r).FindStringSubmatchIndex(line)
	if match == nil {
		return span{}
	}
	token := span{from, from + match[1]}
	if len(match) > 2 && match[3] >= match[1]-1 { // a group at the end is the token, without its label
		token = span{from + match[2], from + match[3]}
	}
	// Vendors lengthen their tokens, and some rules match only the start. After a short token, a slash begins a path.
	const longToken = 44
	token.to = skip(s, token.to, isBase64URL)
	if token.to-token.from >= longToken {
		token.to = skip(s, token.to, func(c byte) bool { return isBase64(c) || isBase64URL(c) })
	}
	for s[token.to-1] == '.' {
		token.to--
	}
	// After a vendor's name alone, a hexadecimal number is most likely a commit, a digest or an id.
	text, labelled := s[token.from:token.to], rules[r].start == atLabel
	hexIsPlain := labelled && !mentionsSecret(s[from:token.to])
	if !certain && (worded(text, hexIsPlain) || !labelled && all(text, isHex)) {
		return span{}
	}
	return token
}

func mentionsSecret(text string) bool {
	text = strings.ToLower(text)
	return strings.Contains(text, "key") || strings.Contains(text, "token") || strings.Contains(text, "secret")
}
