package wire

import (
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/countersign/countersign/shared/record"
)

// LoginPrefix starts an owner who is a GitHub user, as it starts a merge's approvers.
const LoginPrefix = "gh:"

const maxOwner = 256

var (
	loginMark = lazyPattern(`(?i)^(gh:@?|github:|@|(https://)?github\.com/)`)
	login     = lazyPattern(`^[A-Za-z0-9][\w-]{0,38}(\[bot\])?$`)
)

// ParseOwner returns a host's owner as records give it. A GitHub user, pasted as gh:LOGIN, @LOGIN or
// the address of their page, becomes gh:LOGIN. Any other name, such as an email address, is kept.
func ParseOwner(pasted string) (string, error) {
	owner := strings.TrimSpace(pasted)
	if mark := loginMark().FindString(owner); mark != "" {
		name := strings.TrimSuffix(owner[len(mark):], "/")
		if !login().MatchString(name) {
			return "", errors.New("that is no GitHub login; give one user, such as gh:octocat")
		}
		return LoginPrefix + name, nil
	}
	hidden := func(r rune) bool { return !unicode.IsPrint(r) || r == utf8.RuneError }
	if owner == "" || owner == record.Unknown || len(owner) > maxOwner || strings.ContainsFunc(owner, hidden) || IsSecret(owner) {
		return "", errors.New("give gh:LOGIN for a GitHub user, or another name of at most 256 bytes of plain text")
	}
	return owner, nil
}
