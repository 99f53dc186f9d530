package policy_test

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/countersign/countersign/daemon/internal/hook/policy"
)

// decides requires an answer that is not a recovered crash.
func (h *host) decides(c policy.Call) (deny bool) {
	h.Helper()
	d := h.decide(c)
	if d.Deny == (d.Reason == "") || strings.Contains(d.Reason, "failed while checking") {
		h.Errorf("%+v", d)
	}
	return d.Deny
}

func FuzzExec(f *testing.F) {
	h := newHost(f)
	for _, command := range append(commands(f, "refused.txt"), commands(f, "allowed.txt")...) {
		f.Add(command)
	}
	f.Fuzz(func(t *testing.T, command string) {
		h.TB = t
		h.decides(policy.Call{Tool: policy.Exec, Command: command})
		if !h.decides(policy.Call{Tool: policy.Exec, Command: "rm AGENTS.md\n" + command}) {
			t.Error("what follows a write hid it")
		}
	})
}

func FuzzPatch(f *testing.F) {
	h := newHost(f)
	f.Add("*** Update File: a\n*** Move to: b\n@@\n *** Add File: AGENTS.md\n")
	f.Add("--- a/AGENTS.md\n+++ b/AGENTS.md\n")
	f.Add("diff --git a/x b/y\nrename from x\nrename to y\n--- a/x\n+++ b/y\n@@ -1,2 +1 @@\n--- a\n")
	f.Fuzz(func(t *testing.T, text string) {
		h.TB = t
		refused := h.decides(policy.Call{Tool: policy.ApplyPatch, Input: text})
		if !h.decides(policy.Call{Tool: policy.ApplyPatch, Input: text + "\n*** Delete File: AGENTS.md\r\n"}) {
			t.Error("what precedes a header hid it")
		}
		if refused && !h.decides(policy.Call{Tool: policy.ApplyPatch, Input: text + "\n*** Add File: harmless.txt\n"}) {
			t.Error("a harmless header hid a refused one")
		}
	})
}

// No inline program hides a write by the command after it.
func FuzzInline(f *testing.F) {
	h := newHost(f)
	programs := []string{"python3 -c", "node -e", "perl -e", "ruby -e", "php -r", "awk"}
	for i, program := range []string{
		"import os, shutil as s\nfor p in [f'{x}.txt' for x in glob.glob('*')]: s.copy(os.path.join('a', p), Path('b') / '%s' % p)",
		"const fs = require('fs'); for (const f of process.argv.slice(1)) fs.writeFileSync(`${f}.txt`, /'/.source)",
		`for my $f (@ARGV) { open(F, ">", "$ENV{HOME}/$f" . "x"); unlink $f, "a"; system("ls") }`,
		"Dir.glob('*.o').each { |f| File.write \"#{f}\", `ls` }",
		`foreach ($argv as $f) { file_put_contents($f . "x", getenv("A")); /* done */ }`,
		`{ print $1 > "out" ENVIRON["A"]; printf "x" | "sort" }`,
	} {
		f.Add(uint8(i), program)
	}
	f.Fuzz(func(t *testing.T, language uint8, program string) {
		h.TB = t
		command := programs[int(language)%len(programs)] + " '" + strings.ReplaceAll(program, "'", `'\''`) + "' notes.md"
		if !h.decides(policy.Call{Tool: policy.Exec, Command: command + "\nrm " + h.ws + "/AGENTS.md"}) {
			t.Error("the program hid the write after it")
		}
	})
}

// The agent can write git's index, and the policy reads it.
func FuzzGitIndex(f *testing.F) {
	h := newHost(f)
	entry := append(binary.BigEndian.AppendUint16(make([]byte, 60), 9), "AGENTS.md\x00"...)
	f.Add("DIRC\x00\x00\x00\x02\x00\x00\x00\x01" + string(entry))
	f.Fuzz(func(t *testing.T, index string) {
		h.TB = t
		h.write(".git/index", index)
		// A file is tracked or it isn't, so one of the two would remove it.
		if !h.decides(policy.Call{Tool: policy.Exec, Command: "git rm -rf . ; git clean -fdx"}) {
			t.Error("allowed")
		}
	})
}
