package record

import (
	"strings"
	"unicode"
)

// RepoName returns a git remote as host/owner/name, without scheme, credentials,
// port or ".git", so that every way to clone a repository gives one name. It
// returns "" for a local path, and when it can't tell where credentials end.
func RepoName(remote string) string {
	remote = strings.TrimSpace(remote)
	scheme, rest, isURL := strings.Cut(remote, "://")
	if !isURL {
		rest = remote
	} else if strings.EqualFold(scheme, "file") {
		return ""
	}
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		// A password may hold a slash, but a user name doesn't.
		user, _, _ := strings.Cut(rest[:at], ":")
		if strings.Contains(user, "/") || strings.ContainsAny(rest[:at], "?#") {
			return ""
		}
		rest = rest[at+1:]
	}
	if end := strings.IndexAny(rest, "?#"); end >= 0 {
		rest = rest[:end]
	}
	host, path := splitHost(rest, isURL)
	path = strings.Trim(strings.TrimSuffix(strings.TrimRight(path, "/"), ".git"), "/")
	if host == "" || host[0] == '.' || host[0] == '~' || path == "" ||
		strings.ContainsAny(path, `:\`) || strings.ContainsFunc(host, unicode.IsSpace) {
		return ""
	}
	return mainHost(strings.ToLower(host)) + "/" + path
}

// mainHost sees through the names under which forges serve ssh on port 443.
func mainHost(host string) string {
	switch host {
	case "ssh.github.com", "altssh.gitlab.com", "altssh.bitbucket.org":
		_, host, _ = strings.Cut(host, ".")
	}
	return host
}

func splitHost(address string, isURL bool) (host, path string) {
	start := 0
	if strings.HasPrefix(address, "[") { // an IPv6 address has colons of its own
		start = strings.IndexByte(address, ']') + 1
	}
	end := strings.IndexAny(address[start:], ":/")
	if end < 0 {
		return address, ""
	}
	host, path = address[:start+end], address[start+end+1:]
	if isURL && address[start+end] == ':' {
		_, path, _ = strings.Cut(path, "/") // the port
	}
	return host, path
}
