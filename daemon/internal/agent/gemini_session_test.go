package agent

import "testing"

func TestASessionKeepsItsTranscriptsID(t *testing.T) {
	const name = "session-2027-01-02T18-20-48f4f929.jsonl"
	home := newUser(t, map[string]string{name: `{"sessionId": "48f4f929-2415"}` + "\r\n{}"}).home
	for transcript, want := range map[string]string{home + "/" + name: "48f4f929-2415", home + "/gone-1.jsonl": "d2fe88ac", "": "d2fe88ac"} {
		if got := geminiSession("d2fe88ac", transcript); got != want {
			t.Errorf("%q gives the id %q, want %q", transcript, got, want)
		}
	}
}
