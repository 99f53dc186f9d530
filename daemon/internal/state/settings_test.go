package state

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestLoad(t *testing.T) {
	for _, c := range []struct{ text, task, err string }{
		{"", "", ""},
		{"// nothing yet", "", ""},
		{"\ufeff// mine\r\n{record: {task: 'digest',},} // end", "digest", ""},
		{"{\n// task\nrecord: {\n  Task: 'digest'}}", "", `line 4: "record.Task" is not a setting`},
		{"{\n\nrecords: {\n}}", "", `line 3: "records" is not a setting`},
		{"{record: {\ntask: 'hash'}}", "", `line 2: record.task must be "text" or "digest"`},
		{"{sandbox: {hidden: ['/a']},\n'sandbox': {writable: ['/b']}}", "", "line 2: sandbox is given twice"},
		{"{exec: {ask: ['git push*'],\nask: []}}", "", "line 2: exec.ask is given twice"},
		{"{record: {keep: '1y'}}", "", `record.keep must be a number of days from "1d" to "36500d", in quotes`},
		{"{record: {keep: '0d'}}", "", "record.keep must be"},
		{"{record: {keep: 400}}", "", "record.keep must be"},
		{"{record: {keep: '99999999999999999999d'}}", "", "record.keep must be"},
		{"{exec: {ask: 'git push*'}}", "", "exec.ask must be a list of strings"},
		{`{"keys":[]}`, "", "it is a key set"},
		{"{\nrecord: 1}", "", "line 2: record must be an object"},
		{"{\nrecord: {\ntask 'text'}}\n\n", "", "line 3: not valid JSON5"},
		{"{\nrecord: {\n", "", "line 2: not valid JSON5"},
	} {
		path := filepath.Join(t.TempDir(), "config.json5")
		if err := os.WriteFile(path, []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := LoadSettings(path)
		if got.Record.Task != c.task || (err == nil) != (c.err == "") || err != nil && !strings.Contains(err.Error(), c.err) {
			t.Errorf("%q: got %+v, %v; want task %q, error %q", c.text, got, err, c.task, c.err)
		}
	}
}

func TestAFIFOIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.json5")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := LoadSettings(path); err == nil || !strings.Contains(err.Error(), "is not a plain file") {
		t.Errorf("got %v", err)
	}
}

func TestRetention(t *testing.T) {
	for text, days := range map[string]float64{"{}": 400, "{record: {keep: '90d'}}": 90} {
		var s Settings
		if err := decodeSettings([]byte(text), &s); err != nil || s.Record.Retention().Hours() != 24*days {
			t.Errorf("%s: got %v, %v", text, s.Record.Retention(), err)
		}
	}
}
