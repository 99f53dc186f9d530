package transcript

import "testing"

func TestAConditionMayGuardOnlySkip(t *testing.T) {
	for script, want := range map[string]int{
		"[!sandbox] skip 'none here'\nexec true\n": 0,
		"[linux] [!exec:make] skip\n":              0,
		"# [a] comment\nstdout '[a-z]'\n":          0,
		"[exec:bash] exec bash -c true\n":          1,
		"exec true\n[!fixtures] stop\n":            1,
		"  [sandbox] exec skip\n":                  1,
	} {
		if got := silentSkips(script); len(got) != want {
			t.Errorf("%q: got %q, want %d", script, got, want)
		}
	}
}
