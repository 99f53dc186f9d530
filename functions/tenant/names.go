package tenant

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/countersign/countersign/shared/wire"
)

// MaxName is the most bytes in the name of a token or a host.
const MaxName = 256

// newID returns an id that sorts by the time it was made.
func newID(prefix string) string {
	id := uuid.Must(uuid.NewV7())
	return prefix + hex.EncodeToString(id[:])
}

func newSecret(prefix string) string {
	var secret [32]byte
	rand.Read(secret[:])
	return prefix + hex.EncodeToString(secret[:])
}

func hashOf(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// secretText matches the secrets that the control plane issues, whole or cut short.
var secretText = regexp.MustCompile(
	`(?i)(` + wire.TokenPrefix + `|` + wire.InvitePrefix + `|` + wire.WebhookSecretPrefix + `)[0-9a-f]{16,}`)

func checkName(name string) error {
	if secretText.MatchString(name) {
		return malformed("name holds a token, invite or webhook secret, which the org's chain would keep for good; choose another name")
	}
	if len(name) > MaxName || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return malformed("name must be at most %d bytes of text, with no control characters", MaxName)
	}
	return nil
}

func malformed(format string, args ...any) error {
	return wire.Problemf(http.StatusBadRequest, wire.CodeMalformed, format, args...)
}

// missing never names the id, so that another org's gives the same bytes.
func missing(kind string) error {
	return wire.Problemf(http.StatusNotFound, wire.CodeNotFound, "this org has no %s with that id; GET /api/v1/%[1]ss lists them", kind)
}
