package dashboard

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/countersign/countersign/functions/ledger"
)

func TestTheBrowserKnowsAnUnsealedRevocationByItsWords(t *testing.T) {
	script, err := os.ReadFile("static/check.js")
	if err != nil {
		t.Fatal(err)
	}
	words := regexp.MustCompile(`const UNSEALED = /(.+)/;`).FindSubmatch(script)
	if words == nil || !strings.Contains(ledger.ErrRevoking.Error(), string(words[1])) {
		t.Errorf("UNSEALED in static/check.js must be a part of %q", ledger.ErrRevoking)
	}
}
