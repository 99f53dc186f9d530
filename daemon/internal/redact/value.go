package redact

import "strings"

// value returns the quoted or bare value at from, unless it plainly is no secret.
func value(s string, from int) span {
	var v span
	switch {
	case opensQuote(s, from):
		if inner := skip(s, from, func(c byte) bool { return c == '\\' }) + 1; !reference(s, inner) {
			v = quoted(s, from)
		}
	case !reference(s, from):
		v = bare(s, from)
	}
	if listed(s[v.from:v.to], "true false null nil none yes no on off 0 1 unknown string write") {
		return span{}
	}
	return v
}

// opensQuote tells the quote in token="x" from the one in grep "token=" file.
func opensQuote(s string, i int) bool {
	if at(s, i) == '\\' {
		i++
	}
	next := at(s, i+1)
	return isQuote(at(s, i)) && !isSpace(next) && !oneOf(next, "),;")
}

// quoted returns what is inside the quotes that open at from, or else the rest of the line.
func quoted(s string, from int) span {
	quote := s[from : from+1]
	if quote == `\` { // JSON inside a string
		quote = s[from : from+2]
	}
	from += len(quote)
	i := from
	for i < len(s) && s[i] != '\n' && s[i] != '\r' && !strings.HasPrefix(s[i:], quote) {
		if s[i] == '\\' && quote != "'" {
			i++
		}
		i++
	}
	return span{from, min(i, len(s))}
}

// bare returns an unquoted value. It stops at shell operators, so that a
// recorded command still shows all that it ran.
func bare(s string, from int) span {
	i := from
scan:
	for ; !isSpace(at(s, i)); i++ {
		switch c, next := s[i], at(s, i+1); {
		case c == ';', c == '|', c == '<', c == '>':
			break scan
		case isQuote(c) && (i == from || !isAlnum(next)):
			break scan
		case c == '\\' && isQuote(next):
			break scan
		case c == '\\' && next == ' ':
			i++
		case c == '&' && (next == '&' || isSpace(next)):
			break scan
		case (c == '&' || c == ',') && startsPair(s, i+1):
			break scan
		}
	}
	for i > from && oneOf(s[i-1], ".,:)]}") && !strings.HasSuffix(s[from:i], Marker) {
		i--
	}
	return span{from, i}
}

// startsPair reports name=value, as in a query or a list of settings.
func startsPair(s string, i int) bool {
	end := skip(s, i, isName)
	return end > i && at(s, end) == '=' || isQuote(at(s, i))
}

// reference reports a value that says where the secret is: a variable, a
// command's output, a template or a path.
func reference(s string, from int) bool {
	ends := func(i int) bool { return isSpace(at(s, i)) || oneOf(s[i], "\"'`\\;&|),") }
	rest := s[min(from, len(s)):]
	switch {
	case strings.HasPrefix(rest, "$("), strings.HasPrefix(rest, "${{"), strings.HasPrefix(rest, "{{"):
		return true
	case strings.HasPrefix(rest, "${"):
		return at(s, skip(s, from+2, isName)) == '}'
	case strings.HasPrefix(rest, "$"):
		end := skip(s, from+1, isBase64URL)
		name := s[from+1 : end]
		return !isDigit(at(name, 0)) && (ends(end) || s[end] == '/') && (!some(name, isLower) || secretName(name))
	case strings.HasPrefix(rest, "./"), strings.HasPrefix(rest, "../"), strings.HasPrefix(rest, "~/"):
		return true
	case strings.HasPrefix(rest, "/"): // base64 may start so too, but has capitals
		end := skip(s, from, func(c byte) bool { return c == '/' || isName(c) && !isUpper(c) })
		return ends(end) && strings.Count(s[from:end], "/") > 1
	}
	return false
}

// wordLike reports a word, identifier or file name, in any language.
func wordLike(text string) bool {
	return len(text) <= 32 && skip(text, 0, isLetter) <= 20 &&
		all(text, func(c byte) bool { return isLetter(c) || c >= 0x80 || oneOf(c, "-_./'") })
}
