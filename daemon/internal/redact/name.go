package redact

import "strings"

// secretName reports whether a variable, member, header or flag of this name
// holds a secret. The last word decides: api_token does, token_id does not.
func secretName(name string) bool {
	rest, word := lastWord(name)
	for range 2 {
		if qualifier(word) {
			rest, word = lastWord(rest)
		}
	}
	_, before := lastWord(rest)
	// Endings such as _KEY are secrets in the environment, and mostly not elsewhere.
	env := before != "" && !some(name, isLower)
	switch word {
	case "key", "keys":
		return listed(before, "api access secret private signing encryption master license licence account shared hmac client session "+
			"subscription auth") ||
			env && !listed(before, "public pub idempotency cache sort partition primary foreign hash range project issue object host")
	case "base":
		return before == "key" // secret_key_base
	case "pass":
		return env || listed(before, "db user admin smtp ssh key store")
	case "auth", "pat":
		return env || name == "_auth" || before == "basic"
	case "pwd":
		return before != "" || name == "Pwd"
	case "secrets", "passwords", "credential", "credentials", "authorization", "cookie", "cookies", "jwt", "storepass", "keypass":
		return true
	}
	for _, ending := range [...]string{
		"password", "passwd", "passphrase", "secret", "token", "apikey", "accesskey", "secretkey", "privatekey", "sshpass",
	} {
		if strings.HasSuffix(word, ending) {
			return !listed(before, "no ask max per") // --no-password, cost_per_token
		}
	}
	return false
}

// qualifier reports a word that says which secret, not what about it.
func qualifier(word string) bool {
	switch word {
	case "value", "string", "raw", "hex", "b", "pem", "confirm", "confirmation", "old", "new",
		"prod", "production", "staging", "dev", "live":
		return true
	}
	return false
}

// lastWord splits off the last word of a snake, kebab, dotted or camel-case
// name, in lower case. Digits are passed over: "b64" is "b".
func lastWord(name string) (rest, word string) {
	end := len(name)
	for end > 0 && !isLetter(name[end-1]) {
		end--
	}
	start := end
	for isLower(at(name, start-1)) {
		start--
	}
	for lower := start < end; isUpper(at(name, start-1)); {
		start--
		if lower {
			break
		}
	}
	return name[:start], strings.ToLower(name[start:end])
}
