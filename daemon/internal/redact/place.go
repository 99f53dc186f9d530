package redact

import "strings"

// byPlace hides the secrets that are known by what stands before them.
func byPlace(s string) string {
	e := editor{text: s}
	var running program
	urlEnd := 0
	for i := 0; i < len(s); {
		if c := s[i]; !isName(c) {
			if c == ';' || c == '|' || c == '&' && at(s, i+1) == '&' || c == '\n' && !continued(s, i) {
				running = ""
			}
			i++
			continue
		}
		word := span{i, skip(s, i, isName)}
		if i >= urlEnd { // curl https://example.com/login -u is still curl's flag
			running = running.then(s[word.from:word.to])
			if strings.HasPrefix(s[word.to:], "://") {
				urlEnd = skip(s, word.to, func(c byte) bool { return !isSpace(c) && !oneOf(c, ";|") })
			}
		}
		if found := after(s, word, running); found.found() {
			e.hide(found)
		}
		i = max(word.to, e.done)
	}
	return e.result()
}

// continued reports whether a backslash carries a command over the newline at i.
func continued(s string, i int) bool {
	return strings.HasSuffix(strings.TrimSuffix(s[:i], "\r"), `\`)
}

// after returns the secret that a word introduces.
func after(s string, word span, running program) span {
	text := s[word.from:word.to]
	if strings.HasPrefix(s[word.to:], "://") {
		return urlUser(s, text, word.to+len("://"))
	}
	if text[0] == '-' {
		if found := flagValue(s, word, running); found.found() {
			return found
		}
	}
	if len(text) == len("bearer") && strings.EqualFold(text, "bearer") && isBlank(at(s, word.to)) {
		if v := value(s, skip(s, word.to, isBlank)); v.to-v.from >= 8 && !wordLike(s[v.from:v.to]) {
			return v
		}
		return span{}
	}
	if text == "echo" {
		return piped(s, word)
	}
	if found := assigned(s, word); found.found() {
		return found
	}
	return spaced(s, word, running)
}

// urlUser returns the user part of the URL whose authority starts at from.
func urlUser(s, scheme string, from int) span {
	inURL := func(c byte) bool { return !isSpace(c) && !oneOf(c, "\"`<>") }
	end := skip(s, from, func(c byte) bool { return inURL(c) && !oneOf(c, "/?#") })
	authority := s[from:end]
	if n := strings.LastIndexByte(authority, '@'); n >= 0 {
		// A lone name is a login for ssh and databases, but a token for HTTP.
		if strings.Contains(authority[:n], ":") || strings.Contains(strings.ToLower(scheme), "http") {
			return span{from, from + n}
		}
		return span{}
	}
	// What follows the colon is no port, so it is a password with / ? or # left unescaped.
	_, port, ok := strings.Cut(authority, ":")
	if !ok || at(authority, 0) == '[' || port != "" && all(port, isDigit) || at(port, 0) == '$' {
		return span{}
	}
	end = skip(s, end, func(c byte) bool { return inURL(c) && !oneOf(c, "@:") })
	if at(s, end) != '@' {
		return span{}
	}
	return span{from, end}
}

// assigned returns the value in name=value, name: value and "name": "value".
func assigned(s string, word span) span {
	i := word.to
	if at(s, i) == '\\' {
		i++
	}
	quotedName := isQuote(at(s, i))
	if quotedName {
		i++
		if at(s, i) == ']' {
			i++
		}
	} else {
		i = word.to
	}
	i = skip(s, i, isBlank)
	sign, before := at(s, i), at(s, word.from-1)
	if sign != '=' && sign != ':' {
		return span{}
	}
	name := s[word.from:word.to]
	signedURL := oneOf(before, "?&") && listed(name, "sig signature x-amz-signature x-goog-signature")
	if !signedURL && !secretName(name) {
		return span{}
	}
	switch next := at(s, i+1); {
	case sign == ':' && next == '=', sign == '=' && next == '>':
		i++
	case next == sign, sign == ':' && oneOf(before, "/:"): // ==, token::new, ./auth/token: undefined
		return span{}
	}
	from := skip(s, i+1, isBlank)
	if sign == '=' && i == word.to {
		if from > i+1 { // TOKEN= make test
			return span{}
		}
		return value(s, from)
	}
	if found, ok := headerValue(s, name, from); ok {
		return found
	}
	if opensQuote(s, from) {
		return value(s, from)
	}
	return looseValue(s, word, from)
}

// headerValue handles the headers whose values have spaces in them.
func headerValue(s, name string, from int) (found span, ok bool) {
	scheme := s[from:skip(s, from, isName)]
	rest := skip(s, from+len(scheme), isBlank)
	switch _, kind := lastWord(name); {
	case kind == "cookie" && at(s, rest) == '=':
		return pairs(s, from), true
	case kind != "authorization" || rest == from+len(scheme):
		return span{}, false
	case listed(scheme, "digest oauth aws4-hmac-sha256") && startsPair(s, rest):
		return pairs(s, rest), true
	case listed(scheme, "bearer basic token oauth apikey negotiate ntlm bot"):
		v := value(s, rest)
		text := s[v.from:v.to]
		if all(text, isLower) && at(s, v.to) == ' ' && isLetter(at(s, v.to+1)) && len(text) < 12 || listed(text, "header token") {
			return span{}, true // a sentence
		}
		return v, true
	}
	return span{}, false
}

// pairs returns a="1"; b=2, up to the end of the line or of the quotes around the header.
func pairs(s string, from int) span {
	i := from
	for ; at(s, i) >= ' '; i++ {
		if s[i] == '"' && s[i-1] == '=' && opensQuote(s, i) {
			i = quoted(s, i).to
			if at(s, i) != '"' {
				break
			}
		} else if isQuote(s[i]) {
			break
		}
	}
	return span{from, i}
}

// looseValue judges an unquoted value after a colon or a spaced equals sign,
// where a setting ("password: swordfish") looks much like a sentence ("token:
// refresh it on 401") or like code ("token = next()").
func looseValue(s string, name span, from int) span {
	if oneOf(at(s, skip(s, from, isName)), "([") && !strings.HasPrefix(s[from:], Marker) || oneOf(at(s, from), "{&*") {
		return span{}
	}
	v := value(s, from)
	if !v.found() || !wordLike(s[v.from:v.to]) {
		return v
	}
	if next := at(s, skip(s, v.to, isBlank)); !isSpace(next) && !isQuote(next) && next != '#' {
		return span{}
	}
	// One last word is a setting, except in a message such as "invalid token: expired".
	text := s[name.from:name.to]
	if listed(text, "token secret credentials authorization cookie") && at(s, name.from-1) == ' ' && isLetter(at(s, name.from-2)) {
		return span{}
	}
	return v
}
