package cli

import (
	"strings"
	"testing"
)

func TestQuotedOutputIsHarmlessAndWhole(t *testing.T) {
	long := strings.Repeat("語", 100_000)
	var out strings.Builder
	err := quoteLines(&out, strings.NewReader("a\x1b[2J\r\n"+long))
	if err != nil || strings.ReplaceAll(out.String(), "\n| ", "") != `| a\x1b[2J`+long+"\n" {
		t.Errorf("%.80q, %v", out.String(), err)
	}
}
