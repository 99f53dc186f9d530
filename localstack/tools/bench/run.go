package main

import (
	"fmt"
	"time"
)

// runOverhead times a whole sandboxed job, sealed and verified, whose agent edits one file and whose guard does nothing.
func runOverhead(b *bench) {
	defer b.serve().stop()
	b.files("repo", 20_000, 200)
	// Git rereads files that are as new as its index.
	b.sh(`cd repo; git init -q; sleep 1; git add -A
		git -c user.name=bench -c user.email=bench@example.com -c gc.auto=0 commit -qm files; sync`)
	ours, status := medians(11, func() time.Duration {
		b.sh("git -C repo checkout -q 0/0.md")
		cmd := b.command("countersign", "run", "--task", "t", "--guard", "true", "--guard-in-place", "--", "sh", "-c", "echo x >> 0/0.md")
		cmd.Dir = b.path("repo")
		return timed(cmd)
	}, b.timing("git", "-C", "repo", "status"))
	allowed := 4*status + 100*time.Millisecond
	row("What `run` adds, 20,000 files", short(ours), "`git status` "+short(status),
		fmt.Sprintf("%.2f of the target", float64(ours)/float64(allowed)), "≤ 4 × it + 100 ms", ours <= allowed)
}
