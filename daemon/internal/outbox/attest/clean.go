package attest

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/countersign/countersign/daemon/internal/redact"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
)

// clean is [cleanString], except that a fact which would cost the record becomes unknown: one that cleaning
// has spoilt, or any of a job or a turn that this host observed.
// A report's own mistake is left to be refused, since it can be given again.
func (d *draft) clean(m *record.Member, s string) string {
	cleaned := cleanString(m, s)
	ours := record.Is(d.Execution.ObservedBy, record.ObservedByRun) || record.Is(d.Execution.ObservedBy, record.ObservedByHook)
	if m.Fact && !m.Form.Allows(cleaned) && (m.Form.Allows(s) || ours) {
		d.noteTrimmed(m.Path)
		return record.Unknown
	}
	return cleaned
}

// hashGuard lets a reader who knows the guard recognise it, if the record's text is not the command. It reports whether it did.
func (d *draft) hashGuard(command string) bool {
	shown := d.Verification.TestCmd.Or("")
	// A command that was altered before it came here, as in a record that is attested again, is lost already.
	if shown == command || strings.Contains(command, redact.Marker) || strings.HasSuffix(command, record.Ellipsis) {
		return false
	}
	// No other host has this salt, and this one keeps it, so that a gate hashes the guard once for all of its jobs.
	salt := sha256.Sum256([]byte(d.OrgID + "\n" + d.Execution.DaemonID.Or("") + "\n" + shown))
	d.Verification.TestCmdHash = record.Known(record.HashCommand(command, [record.SaltSize]byte(salt[:])))
	return true
}

// cleanString makes a string valid UTF-8, free of secrets and within its limit, as far as its form allows.
func cleanString(m *record.Member, s string) string {
	limit := cmp.Or(m.Max, record.MaxName)
	switch m.Form {
	case record.FormText:
		return safeText(s, limit)
	case record.FormRepo:
		return safeText(record.RepoName(s), limit)
	case record.FormURL:
		return safeText(withoutUser(s), limit)
	case record.FormPath:
		return record.Shorten(record.QuotePath(s), cmp.Or(m.Max, math.MaxInt))
	case record.FormKey:
		// Redacting or cutting could give two jobs one key, and the second would be refused.
		if safeText(s, limit) != s {
			return canon.Digest([]byte(s))
		}
	}
	return s
}

func withoutUser(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.User == nil {
		return address
	}
	u.User = nil
	return u.String()
}

// safeText cuts last, because half a secret is no longer recognised as one.
func safeText(text string, limit int) string {
	return record.Shorten(redact.String(escapeText(text)), limit)
}

func escapeText(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	var out []byte
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 {
			out = fmt.Appendf(out, `\x%02x`, text[0])
		} else {
			out = append(out, text[:size]...)
		}
		text = text[size:]
	}
	return string(out)
}
