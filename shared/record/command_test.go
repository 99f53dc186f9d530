package record

import (
	"strings"
	"testing"
)

func TestACommandsHashFitsOnlyThatCommand(t *testing.T) {
	// Python's hashlib gave this.
	const command, hash = "API_TOKEN=test make test",
		"pbkdf2-sha256:000102030405060708090a0b0c0d0e0f:85ed6a1ab01c0c7b0442e57db198ec8c66947221ae9be6bf91ab6bcb5f80f9a4"
	if !IsHashOf(hash, command) || IsHashOf(hash, command+"\x00") || IsHashOf(hash, "API_TOKEN=Test make test") {
		t.Error("the hash must fit its command, and no other")
	}
	for _, other := range []string{"", strings.ToUpper(hash), hash + "0", hash + "00", hash[14:], strings.Replace(hash, ":00", ":", 1)} {
		if isCommandHash(other) || IsHashOf(other, command) {
			t.Errorf("%q passed as a hash", other)
		}
	}
}
