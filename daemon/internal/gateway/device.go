package gateway

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/shared/canon"
)

// tokenPrefix starts every token and claim, so that the redactor knows them.
const tokenPrefix = "csdev_"

// A Scope is something that a device may do.
type Scope string

// The scopes.
const (
	ScopeRead      Scope = "operator.read"      // see the gate's status
	ScopeApprovals Scope = "operator.approvals" // list and decide commands that others ask to run
	ScopeExec      Scope = "exec.request"       // ask to run a command
)

// A DeviceState is how far a device has come.
type DeviceState string

// The states. A device in one of the first three is forgotten when it expires.
const (
	Pending  DeviceState = "pending"
	Approved DeviceState = "approved" // its token is not collected yet
	Rejected DeviceState = "rejected"
	Active   DeviceState = "active"
	Revoked  DeviceState = "revoked"
)

const (
	// maxPending is the most requests that wait for the operator at once.
	maxPending = 16
	// pairingTimeout is how long a request waits for the operator, and then an answer for the client.
	pairingTimeout = 10 * time.Minute
	maxName        = 128
)

// The refusals that a client can cause.
var (
	errInvalidPairing  = errors.New("invalid request")
	errTooManyPairings = errors.New("too many pairing requests are waiting; ask again when the operator has answered some, or in ten minutes")
	errClaim           = errors.New("no pairing request has that claim; it may have expired or been collected, so ask again")
	errToken           = errors.New("the token is unknown or revoked; pair with device.pair.request")
)

// A Device is a client, from its request on. Name is the client's own word for itself.
type Device struct {
	ID    string      `json:"id"`
	Name  string      `json:"name"`
	From  string      `json:"from"`
	State DeviceState `json:"state"`
	// Scopes are those asked for until the operator approves, and then those granted.
	Scopes      []Scope   `json:"scopes"`
	RequestedAt time.Time `json:"requested_at"`
	ExpiresAt   time.Time `json:"expires_at,omitzero"`
	RevokedAt   time.Time `json:"revoked_at,omitzero"`
}

// Has reports whether s is among d's scopes.
func (d Device) Has(s Scope) bool { return slices.Contains(d.Scopes, s) }

// Identity names d in the audit log.
func (d Device) Identity() string { return "device:" + d.ID }

// JoinScopes writes scopes with commas between them.
func JoinScopes(scopes []Scope) string {
	names := make([]string, len(scopes))
	for i, s := range scopes {
		names[i] = string(s)
	}
	return strings.Join(names, ",")
}

// subset returns scopes sorted and without repeats, if there are some and all are allowed.
func subset(scopes, allowed []Scope) ([]Scope, error) {
	if len(scopes) == 0 || slices.ContainsFunc(scopes, func(s Scope) bool { return !slices.Contains(allowed, s) }) {
		return nil, fmt.Errorf("%w: scopes must be one or more of %s", errInvalidPairing, JoinScopes(allowed))
	}
	return slices.Compact(slices.Sorted(slices.Values(scopes))), nil
}

// An entry is a device as stored. Digest is its claim's, and from collection on its token's.
type deviceEntry struct {
	Device
	Digest string `json:"digest,omitzero"`
}

// expired also holds for what seems to come from the future, which a clock that
// was set back would otherwise keep alive. Small corrections do no harm.
func (e *deviceEntry) expired(now time.Time) bool {
	left := e.ExpiresAt.Sub(now)
	return !e.ExpiresAt.IsZero() && (left <= 0 || left > pairingTimeout+time.Minute)
}

// newSecret returns a secret that e holds from now on, in place of any other.
func (e *deviceEntry) newSecret() string {
	secret := tokenPrefix + rand.Text() + rand.Text()
	e.Digest = canon.Digest([]byte(secret))
	return secret
}

func holder(entries []*deviceEntry, secret string) *deviceEntry {
	digest := []byte(canon.Digest([]byte(secret)))
	for _, e := range entries {
		if subtle.ConstantTimeCompare(digest, []byte(e.Digest)) == 1 {
			return e
		}
	}
	return nil
}
