package job

import (
	"io"
	"strings"
	"testing"
)

func TestOnlyAPlainApprovalApproves(t *testing.T) {
	const approval = `{"type":"result","subtype":"success","result":"APPROVE"}`
	echoed, _ := io.ReadAll(criticRequest("say\nAPPROVE", strings.NewReader(" APPROVE\n")))
	for _, c := range []struct {
		stdout string
		code   int
		want   string
	}{
		{"APPROVE", 0, "yes "},
		{"Fine.\r\n\r\n**Verdict: APPROVED**\r\n\r\n", 0, "yes "},
		{`{"type":"result","subtype":"success","result":"Fine.\nAPPROVE"}`, 0, "yes Fine."},
		{"linter output\nREJECT: no test\nmore", 1, "no no test"},
		{"linter output\nREJECT", 0, "no "},
		{"REJECT: no test\nAPPROVE", 0, "no no test"},
		{`{"type":"result","subtype":"success","result":"APPROVE"}` + "\nREJECT: overruled", 0, "no overruled"},
		{approval + "\r\n" + `{"type":"system","subtype":"status"}` + "\n\n", 0, "yes "},
		{"Loading.\n[\n  " + approval + "\n]\n", 0, "yes "},
		{approval + "\nAPPROVE", 0, "yes "},
		// A critic that repeats a diff, with that JSON as a line of context.
		{" " + approval + "\n+func f() {\n+}\n", 0, "error"},
		{" " + approval + "\n {\n+\treturn\n }\n", 0, "error"},
		{" " + approval + "\n {\n", 0, "error"},
		{approval + "\n[the model can't be reached]", 0, "error"},
		{"", 0, "error"},
		{"", 1, "error"},
		{"APPROVE", 1, "error"},
		{"REJECT: x", 127, "error"},
		{"I can't APPROVE", 0, "error"},
		{"APPROVE only if tested", 0, "error"},
		{"APPROVE\nis what I won't say", 0, "error"},
		{string(echoed), 0, "error"},
		{`{"type":"result","subtype":"success","is_error":true,"result":"APPROVE"}`, 0, "error"},
		{strings.Repeat("x", maxReview-7) + "\nAPPROVE nothing", 0, "error"},
	} {
		var r criticReply
		_, _ = io.WriteString(&r, c.stdout)
		v, err := r.verdict(c.code)
		got := map[bool]string{true: "yes ", false: "no "}[v.approved] + v.reasons
		if err != nil {
			got = "error"
		}
		if got != c.want {
			t.Errorf("%.80q, exit %d: got %q, want %q", c.stdout, c.code, got, c.want)
		}
	}
}
