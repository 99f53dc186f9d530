package job

import (
	"io"
	"strings"
	"testing"
)

// Nothing that a critic prints outweighs its rejection, and repeating the request approves nothing.
func FuzzVerdict(f *testing.F) {
	f.Add("Looks right.\n**Verdict:** APPROVE\n")
	f.Add(`{"type":"result","subtype":"success","result":"Fine.\nAPPROVE"}`)
	f.Fuzz(func(t *testing.T, text string) {
		var rejecting, repeating criticReply
		_, _ = io.WriteString(&rejecting, text+"\nREJECT: no\n"+text)
		if v, err := rejecting.verdict(0); err == nil && v.approved {
			t.Error("a rejection was overruled")
		}
		_, _ = io.Copy(&repeating, criticRequest(text, strings.NewReader("+a\n")))
		if v, err := repeating.verdict(0); err == nil && v.approved {
			t.Error("the task approved itself")
		}
	})
}
