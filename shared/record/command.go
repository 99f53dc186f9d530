package record

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"sync"
)

// The cost is part of the format, so that a record can't choose how long its reader works.
const (
	commandHashPrefix = "pbkdf2-sha256:"
	commandHashRounds = 600_000
	// SaltSize is the length of the salt in a command's hash.
	SaltSize = 16
)

// commandHashes keeps each slow result by a fast digest of its input: a job signs its guard at every step, and a range has it often.
var commandHashes sync.Map

// HashCommand returns the test_cmd_hash of a command. It is slow on purpose, since the command may hold a secret.
func HashCommand(command string, salt [SaltSize]byte) string {
	hash, _ := commandHashes.LoadOrStore(sha256.Sum256(append(salt[:], command...)), sync.OnceValue(func() string {
		// HMAC pads a short key with zeros and hashes a long one, so the command itself would share its key with others.
		digest := sha256.Sum256([]byte(command))
		key, err := pbkdf2.Key(sha256.New, string(digest[:]), salt[:], commandHashRounds, sha256.Size)
		if err != nil {
			return ""
		}
		return fmt.Sprintf("%s%x:%x", commandHashPrefix, salt, key)
	}))
	return hash.(func() string)()
}

// IsHashOf reports whether a test_cmd_hash is that of command.
func IsHashOf(hash, command string) bool {
	salt, ok := saltOf(hash)
	return ok && HashCommand(command, salt) == hash
}

func isCommandHash(s string) bool {
	_, ok := saltOf(s)
	return ok
}

func saltOf(hash string) (salt [SaltSize]byte, ok bool) {
	saltText, keyText, _ := strings.Cut(strings.TrimPrefix(hash, commandHashPrefix), ":")
	decoded, _ := hex.DecodeString(saltText) // writing them again shows any fault
	key, _ := hex.DecodeString(keyText)
	copy(salt[:], decoded)
	return salt, len(key) == sha256.Size && hash == fmt.Sprintf("%s%x:%x", commandHashPrefix, salt, key)
}
