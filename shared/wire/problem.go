// Package wire holds the shapes that the HTTP API sends and receives, so that
// the control plane and its clients agree on them.
package wire

import (
	"fmt"
	"net/http"
)

// Media types, and the header that carries a record's hash.
const (
	JSON             = "application/json"
	NDJSON           = "application/x-ndjson"
	Note             = "text/plain; charset=utf-8"
	ProblemJSON      = "application/problem+json"
	RecordHashHeader = "X-Kiwi-Record-Hash"
	// VerifierKeyHeader gives a checkpoint's key as tools for C2SP signed notes take it.
	VerifierKeyHeader = "X-Kiwi-Verifier-Key"
)

// KeysPath is where the control plane publishes its key set.
const KeysPath = "/.well-known/kiwi-signing-keys.json"

// LocalDataEnv is the variable by which countersign-local tells a host where its secrets lie.
const LocalDataEnv = "KIWI_LOCAL_DATA"

// A Code names a problem's cause, for programs.
type Code string

// The causes.
const (
	CodeMalformed        Code = "malformed"
	CodeTooLarge         Code = "too-large"
	CodeMediaType        Code = "unsupported-media-type"
	CodeUnauthenticated  Code = "unauthenticated"
	CodeRevoked          Code = "revoked"
	CodeExpired          Code = "expired"
	CodeForbidden        Code = "forbidden"
	CodeBadInvite        Code = "bad-invite"
	CodeBadSignature     Code = "bad-signature"
	CodeIdentityMismatch Code = "identity-mismatch"
	CodeNotFound         Code = "not-found"
	CodeMethod           Code = "method-not-allowed"
	CodeConflict         Code = "conflict"
	CodeOutOfRange       Code = "out-of-range"
	CodeUnsigned         Code = "unsigned"
	CodeUnavailable      Code = "unavailable"
	CodeInternal         Code = "internal"
)

// A Problem is an RFC 9457 problem document. Detail names the cause and the next step.
type Problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
	Code   Code   `json:"code"`
}

// Problemf returns a problem with a formatted detail.
func Problemf(status int, code Code, format string, args ...any) *Problem {
	return &Problem{"about:blank", http.StatusText(status), status, fmt.Sprintf(format, args...), code}
}

func (p *Problem) Error() string { return p.Detail }
