package toolchain

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// secretNames catch what a star in an allow-list lets through, and what is assigned among a variable's options.
const secretNames = `*token* *secret* *passw* *credential* *apikey* *api-key* *-key *-auth *-auth-*`

// Variable returns what a step gets of one of the user's variables, and false if toolchains don't need it.
func Variable(name, value string) (string, bool) {
	_, isSetting := settingOf(name)
	listed := isSetting || slices.ContainsFunc(ecosystems, func(e ecosystem) bool { return matches(e.variables, name) })
	if !listed || matches(secretNames, plain(name)) {
		return "", false
	}
	if matches(javaOptions, name) {
		value = withoutWords(value, func(word string) bool {
			key, _, isProperty := property(word)
			return isProperty && !matches(javaProperties, key)
		})
	}
	return withoutSecrets(value), true
}

// settingOf returns the kept setting that a variable holds, such as npm.registry for NPM_CONFIG_REGISTRY.
func settingOf(variable string) (name string, ok bool) {
	variable = strings.ToLower(variable)
	for _, e := range ecosystems {
		for _, s := range e.settings {
			for prefix := range strings.FieldsSeq(s.prefixes) {
				if key, ok := strings.CutPrefix(variable, prefix); ok && matches(s.keep, plain(key)) {
					return s.name + "." + plain(key), true
				}
			}
		}
	}
	return "", false
}

func plain(key string) string { return strings.ReplaceAll(strings.ToLower(key), "_", "-") }

// property reads one of Java's -DKEY=VALUE options.
func property(word string) (key, value string, ok bool) {
	rest, ok := strings.CutPrefix(strings.Trim(word, `"'`), "-D")
	key, value, _ = strings.Cut(rest, "=")
	return plain(key), value, ok
}

// A word goes on through the spaces between quotes.
var word = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\s*(?:"[^"]*"|'[^']*'|\\.|\S)+`) })

func withoutWords(value string, drop func(word string) bool) string {
	return word().ReplaceAllStringFunc(value, func(found string) string {
		if drop(strings.TrimSpace(found)) {
			return ""
		}
		return found
	})
}

var (
	// The first form is a password with a slash in it, which a port is not.
	urlLogin = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`([a-zA-Z]+://)(?:[^/\s:\[,|]*:\d*[^\d/\s@,|][^\s@,|]*/[^\s@]*@|[^/\s]*@)`)
	})
	// A query, or the token in the path of a conda channel.
	urlToken = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(://[^\s?,|"]*?)(?:\?[^\s,|"]*|/t/[^/\s,|"]{8,})`) })
)

// withoutSecrets returns a value less the logins and queries of its URLs, and its words such as -Dpassword=….
func withoutSecrets(value string) string {
	if strings.Contains(value, "://") && strings.Contains(value, "@") {
		value = urlLogin().ReplaceAllStringFunc(value, func(login string) string {
			scheme, user, _ := strings.Cut(login, "://")
			if scheme == "ssh" && !strings.Contains(user, ":") { // a name that ssh needs, and no token
				return login
			}
			return scheme + "://"
		})
	}
	if strings.Contains(value, "?") || strings.Contains(value, "/t/") {
		value = urlToken().ReplaceAllString(value, "$1")
	}
	if !strings.Contains(value, "=") {
		return value
	}
	return withoutWords(value, func(word string) bool {
		names := strings.Split(plain(word), "=")
		return slices.ContainsFunc(names[:len(names)-1], func(name string) bool { return matches(secretNames, name) })
	})
}
