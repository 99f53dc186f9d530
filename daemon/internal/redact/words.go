package redact

import "strings"

// nearRandom reports whether something that could be a token starts soon after from, on the same line.
// Most keywords are ordinary words too, and this spares compiling a pattern for them.
func nearRandom(s string, from int) bool {
	const reach, shortest, enough = 64, 12, 192
	s = s[from:min(len(s), from+enough)]
	for i := 0; i < min(len(s), reach) && s[i] != '\n'; i++ {
		end := skip(s, i, func(c byte) bool { return !isSpace(c) })
		if end-i >= shortest && !worded(s[i:end], false) {
			return true
		}
		i = max(i, end-1)
	}
	return false
}

// worded reports a text made of words and numbers, as identifiers, paths and the names of branches are.
func worded(text string, hexIsPlain bool) bool {
	for i := 0; i < len(text); i++ {
		end := skip(text, i, isAlnum)
		if part := text[i:end]; !words(part) && (!hexIsPlain || !all(part, isHex)) {
			return false
		}
		i = end
	}
	return true
}

// words reports a word or camel-case words, and then perhaps a number.
func words(part string) bool {
	const longestWord, longestNumber = 14, 10
	end := len(part)
	for isDigit(at(part, end-1)) {
		end--
	}
	if len(part)-end > longestNumber {
		return false
	}
	part = part[:end]
	count, spoken := 0, true
	for i := 0; i < len(part); count++ {
		capitals := skip(part, i, isUpper)
		next := skip(part, capitals, isLower)
		if next == i || next-i > longestWord {
			return false
		}
		if capitals-i > 1 && next > capitals { // HTTPServer is two
			count++
		}
		if next > capitals && !strings.ContainsAny(part[max(i, capitals-1):next], "aeiouyAEIOUY") {
			spoken = false
		}
		i = next
	}
	// Random letters change case about every second one, and often go without a vowel.
	return count <= 1 || spoken && len(part) >= 4*count
}
