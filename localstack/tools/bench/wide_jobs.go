package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// repository makes the folder repo, with whatever is in it, a repository of one commit.
func (b *bench) repository() {
	b.write("repo/notes", nil)
	b.sh(`cd repo; git init -q; git config user.name bench; git config user.email bench@example.com; git config gc.auto 0
		git remote add origin https://git.example/acme/shop; git add -A; git commit -qm files; git tag base`)
}

func runJob(guard string) string {
	return fmt.Sprintf("countersign run --task t --guard '%s' -- sh -c 'echo x >> notes'", guard)
}

func largeOutput(b *bench) {
	const guard = `yes "ok   git.example/acme/shop/cart   0.012s   coverage: 81.4% of statements" | head -c 1000000000`
	defer b.serve().stop()
	b.repository()
	yardstick := b.script(guard + " | tee copy | openssl dgst -sha256")()
	check(os.Remove(b.path("copy")))
	ours := b.script("cd repo; env time -f %M -o ../peak " + runJob(guard) + " > /dev/null 2>&1")()
	b.sh(`test "$(wc -c < "$(echo home/.kolo/jobs/*/1-test.out)")" -eq 1000000000`)
	beside("`run`, a guard that prints 1 GB", ours, "`tee` into `openssl dgst`", yardstick)
	kib := must(strconv.Atoi(strings.TrimSpace(string(must(os.ReadFile(b.path("peak")))))))
	row("The same, peak memory", fmt.Sprintf("%d MiB", kib/1024), "", "", "", true)
}

// deepPolicy has 50 chains of folders, each 40 deep, with a policy file at every level.
func deepPolicy(b *bench) {
	defer b.serve().stop()
	for i := range 2000 {
		b.write(fmt.Sprintf("repo/%d/%sAGENTS.md", i/40, strings.Repeat("d/", i%40)), fmt.Appendln(nil, "Rule", i))
	}
	b.repository()
	b.compare("`run`, 2,000 policy files in the repository, 40 deep",
		b.script("cd repo; "+strings.Replace(runJob("true"), " -- ", " --guard-in-place -- ", 1)),
		"`git status`", b.script("git -C repo status"))
	b.write("home/.kolo/config.json5", fmt.Appendf(nil, "{integrity: {paths: [%q]}}", b.path("repo/**/AGENTS.md")))
	b.sh("countersign integrity init")
	b.compare("Gate, the same files registered by `**`", b.script("countersign integrity status"),
		"`find` with `sha256sum`", b.script("find repo -name AGENTS.md -exec sha256sum {} +"))
}

func mergeGate(b *bench) {
	const commits = 30
	p := b.serve()
	defer p.stop()
	b.repository()
	b.write("keys.json", must(p.host.Keys.MarshalJSON()))
	for range commits {
		b.sh("cd repo; " + runJob("true") + "; git commit -qam job")
	}
	gate := "cd repo; countersign check --keys ../keys.json --guard true --allow-integrity unconfigured --org " + p.host.OrgID
	b.besideStart("`check`", gate)
	b.besideStart("`check --range`, 30 commits", gate+" --range base..HEAD")
}
