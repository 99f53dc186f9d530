package redact

import (
	"slices"
	"strings"
)

// An argument is what a flag takes.
type argument int

const (
	noSecret argument = iota
	secret
	userAndSecret // user:password, or Samba's user%password
)

// A program is a command that takes secrets where others take a user, a port or a file.
type program string

// then returns the program in force after word.
func (p program) then(word string) program {
	switch word {
	case "curl", "sshpass", "redis-cli", "twine", "ssh-keygen", "openssl", "smbclient", "nuget", "gh":
		return program(word)
	case "mysql", "mysqldump", "mysqladmin", "mysqlimport", "mysqlsh", "mariadb", "mariadb-dump", "7z", "7za", "rar", "unrar":
		return "mysql"
	case "mongo", "mongosh", "mongodump", "mongorestore", "mongoexport", "mongoimport", "cqlsh", "rabbitmqadmin":
		return "mongo"
	case "zip", "unzip", "sqlcmd", "bcp", "ipmitool", "mosquitto_pub", "mosquitto_sub":
		return p.or("zip")
	case "ldapsearch", "ldapadd", "ldapmodify", "ldapdelete", "ldapwhoami":
		return "ldap"
	case "add-generic-password", "add-internet-password", "create-keychain", "unlock-keychain":
		return "keychain"
	case "login":
		if p != "test" { // cargo test login -p core
			return "login"
		}
	case "test", "pytest":
		return p.or("test")
	case "config", "configure":
		return p.or("config")
	case "secret":
		if p == "gh" {
			return "gh secret"
		}
	case "set":
		if p == "config" {
			return "config set"
		}
	case "docker", "podman", "nerdctl", "buildah", "skopeo", "crane", "oras", "helm", "az", "oc", "cf":
		if p == "test" {
			return ""
		}
	case "ssh", "scp", "rsync", "sftp", "mkdir":
		return ""
	}
	return p
}

// or lets a word that is often just a word name the program only if none is in force.
func (p program) or(other program) program {
	if p == "" || p == "test" || p == "config" {
		return other
	}
	return p
}

// secretFlags returns the program's short flags whose value is a secret.
func (p program) secretFlags() string {
	switch p {
	case "sshpass", "twine", "mongo", "login":
		return "-p"
	case "redis-cli":
		return "-a"
	case "gh secret":
		return "-b"
	case "zip":
		return "-P"
	case "ldap":
		return "-w"
	case "ssh-keygen":
		return "-N -P"
	case "openssl", "nuget":
		return "-k"
	case "keychain":
		return "-p -w"
	}
	return ""
}

// flag reports what a word that starts with a dash takes, and where in the
// word that starts; len(word) means in the next one.
func (p program) flag(word string) (argument, int) {
	short := word[:min(len(word), 2)]
	switch {
	case p == "curl" && (word == "--user" || word == "--proxy-user"), listed(word, "--creds --src-creds --dest-creds --auth"):
		return userAndSecret, len(word)
	case p == "curl" && (short == "-u" || short == "-U"), p == "smbclient" && short == "-U":
		return userAndSecret, 2
	case p == "curl" && short != "--" && strings.HasSuffix(word, "u") && all(word[1:], isLetter): // -su
		return userAndSecret, len(word)
	case p == "mysql" && short == "-p" && word != short: // alone, it asks for the password
		return secret, 2
	case p == "gh secret" && word == "--body", listed(word, "--pass -pass -passin -passout -pw"), all(word, isName) && secretName(word):
		return secret, len(word)
	case len(short) == 2 && strings.Contains(p.secretFlags(), short) && (word == short || p == "sshpass" || !wordLike(word)):
		return secret, 2
	}
	return noSecret, 0
}

// flagValue returns the secret that a command-line flag takes.
func flagValue(s string, word span, running program) span {
	flag := s[word.from:word.to]
	if rest := skip(s, word.to, isBlank); strings.HasPrefix(s[rest:], "<<<") && readsSecret(flag) {
		return value(s, skip(s, rest+len("<<<"), isBlank))
	}
	takes, offset := running.flag(flag)
	if takes == noSecret {
		return span{}
	}
	from := word.from + offset
	if from == word.to {
		switch next := at(s, from); {
		case next == '=':
			from++
		case isQuote(next) && at(s, from+1) == ',': // a printed list of arguments
			from = skip(s, from+2, isBlank)
		case isBlank(next):
			from = skip(s, from, isBlank)
			if at(s, from) == '\\' && isSpace(at(s, from+1)) {
				from = skip(s, from+1, isSpace)
			}
			// "add a --password flag" speaks of the flag, and gives it nothing.
			following := s[from:skip(s, from, isBase64URL)]
			const prose = "flag flags option options argument parameter switch and or to is in on for from with when should must as was"
			if at(s, from) == '-' || listed(following, prose) {
				return span{}
			}
		case offset > 2 || isQuote(next) && isQuote(at(s, word.from-1)):
			return span{}
		}
	}
	if takes == userAndSecret {
		return userValue(s, from, running)
	}
	v := value(s, from)
	if text := s[v.from:v.to]; ports(text) || strings.HasPrefix(text, "env:") || strings.HasPrefix(text, "file:") {
		return span{}
	}
	return v
}

// userValue returns user:password, and nothing for a user alone.
func userValue(s string, from int, running program) span {
	const longestUser = 256
	separator := byte(':')
	if running == "smbclient" {
		separator = '%'
	}
	user := skip(s[:min(len(s), from+longestUser)], from, func(c byte) bool { return !isSpace(c) && c != separator })
	if at(s, user) != separator || reference(s, user+1) {
		return span{}
	}
	if !isQuote(at(s, from)) {
		return span{from, max(user+1, value(s, user+1).to)}
	}
	return quoted(s, from)
}

// ports reports the value in docker run --name mongo -p 27017:27017.
func ports(text string) bool {
	return strings.Contains(text, ":") && all(text, func(c byte) bool { return isDigit(c) || c == ':' || c == '.' })
}

// readsSecret reports a flag that makes its program read a secret from stdin.
func readsSecret(flag string) bool {
	return strings.HasPrefix(flag, "--") && secretName(strings.TrimSuffix(flag, "-stdin"))
}

// piped returns the secret in echo SECRET | docker login --password-stdin.
func piped(s string, echo span) span {
	const reach = 512
	s = s[:min(len(s), echo.to+reach)]
	from := skip(s, echo.to, isBlank)
	if strings.HasPrefix(s[from:], "-n ") {
		from += len("-n ")
	}
	v := value(s, from)
	pipe := skip(s, v.to, func(c byte) bool { return isQuote(c) || isBlank(c) })
	if !v.found() || at(s, pipe) != '|' {
		return span{}
	}
	end := skip(s, pipe+1, func(c byte) bool { return !oneOf(c, "\n;&|") })
	words := strings.Fields(s[pipe+1 : end])
	fromStdin := func(flag string) bool {
		return flag == "--with-token" || strings.HasSuffix(flag, "-stdin") && readsSecret(flag)
	}
	if slices.ContainsFunc(words, fromStdin) || len(words) > 1 && words[0] == "sudo" && words[1] == "-S" {
		return v
	}
	return span{}
}

// spaced returns a secret that only a space parts from its name: in `config set NAME VALUE`,
// in a .netrc, or after "password" if it looks like no word, path or commit.
func spaced(s string, word span, running program) span {
	name := s[word.from:word.to]
	password := len(name) >= len("passwd") && name[0]|0x20 == 'p' && listed(name, "password passwd passphrase")
	if !isBlank(at(s, word.to)) || !password && (running != "config set" || !secretName(name)) {
		return span{}
	}
	const reach = 256
	before := strings.Fields(s[max(0, word.from-reach):word.from])
	back := func(n int) string {
		if n > len(before) {
			return ""
		}
		return before[len(before)-n]
	}
	from := skip(s, word.to, isBlank)
	netrc := back(2) == "login" && (back(4) == "machine" || back(3) == "default")
	if netrc || running == "config set" && at(s, from) != '-' {
		return value(s, from)
	}
	if text := s[from:skip(s, from, isAlnum)]; password && len(text) >= 10 && !worded(text, true) && some(text, isDigit) {
		return value(s, from)
	}
	return span{}
}
