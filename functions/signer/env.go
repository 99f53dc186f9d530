package signer

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/kms"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/proof"
)

// The settings that give a deployment its keys.
const (
	EnvKMSKeyID    = "KIWI_VER_KMS_KEY_ID"
	EnvSigningKey  = "KIWI_VER_SIGNING_KEY"
	EnvRetiredKeys = "KIWI_VER_RETIRED_KEYS"
	EnvOrigin      = "KIWI_VER_ORIGIN"
	EnvAdopt       = "KIWI_VER_ADOPT_UNSIGNED"
)

var kmsKeyID = regexp.MustCompile(`^(arn:[a-z-]+:kms:[a-z0-9-]+:\d+:(key|alias)/[\w/-]+|alias/[\w/-]+|` +
	`[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}|mrk-[[:xdigit:]]{32})$`)

// IsKMSKeyID reports whether id has the form of a KMS key id, ARN or alias.
func IsKMSKeyID(id string) bool { return kmsKeyID.MatchString(id) }

// FromEnv reads a ring from the KIWI_VER_* settings. It asks for a client only
// when a KMS key is set, and makes no call with it. No error repeats a value,
// since a private key may have been put in the wrong setting.
func FromEnv(getenv func(string) string, client func() (*kms.Client, error)) (Ring, error) {
	retired, statements, err := ParseRetired(getenv(EnvRetiredKeys))
	if err != nil {
		return Ring{}, fmt.Errorf("%s, %w", EnvRetiredKeys, err)
	}
	ring := Ring{Retired: retired, Statements: statements, Origin: strings.TrimSpace(getenv(EnvOrigin))}
	if ring.Origin != "" && !proof.ValidOrigin(ring.Origin) {
		return Ring{}, fmt.Errorf("%s must be a name such as example.com/countersign: letters, digits and . _ : / -", EnvOrigin)
	}
	switch id, secret := getenv(EnvKMSKeyID), getenv(EnvSigningKey); {
	case id != "" && secret != "":
		return Ring{}, fmt.Errorf("both %s and %s are set: keep one", EnvKMSKeyID, EnvSigningKey)
	case secret != "":
		seed, err := ParseSeed(secret)
		if err != nil {
			return Ring{}, fmt.Errorf("%s: %w", EnvSigningKey, err)
		}
		ring.Signer = Local(seed)
	case id != "":
		id = strings.TrimSpace(id)
		if !IsKMSKeyID(id) {
			return Ring{}, fmt.Errorf("%s is not a KMS key id, ARN or alias/NAME; a base64 key belongs in %s", EnvKMSKeyID, EnvSigningKey)
		}
		c, err := client()
		if err != nil {
			return Ring{}, err
		}
		ring.Signer = KMS(c, id)
	}
	// A KMS key is held to the statements when it is first used.
	if getenv(EnvKMSKeyID) == "" {
		if _, err := ring.Rotations(context.Background()); err != nil {
			return Ring{}, err
		}
	}
	ring.Adopted = strings.Fields(strings.ReplaceAll(getenv(EnvAdopt), ",", " "))
	for i, hash := range ring.Adopted {
		if !canon.IsDigest(hash) {
			return Ring{}, fmt.Errorf("%s, entry %d, is not a record's hash; list each as sha256:HEX, with commas between", EnvAdopt, i+1)
		}
	}
	return ring, nil
}

// ParseSeed reads a private key in standard base64: a 32-byte seed, or that
// seed followed by its public key. White space is ignored.
func ParseSeed(text string) (seed [ed25519.SeedSize]byte, err error) {
	const remedy = "make one with `openssl rand -base64 32`"
	raw, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.Join(strings.Fields(text), ""), "="))
	switch {
	case err != nil:
		return seed, fmt.Errorf("the key is not in standard base64: %s", remedy)
	case len(raw) != ed25519.SeedSize && len(raw) != ed25519.PrivateKeySize:
		return seed, fmt.Errorf("the key is %d bytes, not a 32-byte Ed25519 seed or a 64-byte private key: %s", len(raw), remedy)
	case len(raw) == ed25519.PrivateKeySize && !bytes.Equal(raw, ed25519.NewKeyFromSeed(raw[:ed25519.SeedSize])):
		return seed, fmt.Errorf("the key's second half is not the public key of its first, so it is damaged or not Ed25519: "+
			"copy it again, or %s", remedy)
	}
	return [ed25519.SeedSize]byte(raw), nil
}
