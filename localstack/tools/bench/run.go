package main

import (
	"fmt"
	"slices"
	"time"
)

// runOverhead times a whole sandboxed job, sealed and verified, whose agent edits one file and whose guard does nothing.
func runOverhead(b *bench) {
	defer b.serve().stop()
	b.files("repo", 20_000, 200)
	// Git rereads files that are as new as its index.
	b.sh(`cd repo; git init -q; sleep 1; git add -A
		git -c user.name=bench -c user.email=bench@example.com -c gc.auto=0 commit -qm files; sync`)
	inPlace, status := b.jobBesideStatus("--guard-in-place")
	allowed := 4*status + 100*time.Millisecond
	row("What `run` adds, 20,000 files", short(inPlace), "`git status` "+short(status),
		fmt.Sprintf("%.2f of the target", float64(inPlace)/float64(allowed)), "≤ 4 × it + 100 ms", inPlace <= allowed)

	clean, status := b.jobBesideStatus()
	allowed = 6*status + 150*time.Millisecond
	row("The default job, with its clean checkout, 20,000 files", short(clean), "`git status` "+short(status),
		fmt.Sprintf("%.2f of the target", float64(clean)/float64(allowed)), "≤ 6 × it + 150 ms", clean <= allowed)
}

// jobBesideStatus gives each job another tree, so that the checkout always has something to update.
func (b *bench) jobBesideStatus(flags ...string) (job, status time.Duration) {
	return medians(11, func() time.Duration {
		b.sh("git -C repo checkout -q 0/0.md")
		args := slices.Concat([]string{"run", "--task", "t", "--guard", "true"}, flags,
			[]string{"--", "sh", "-c", "echo $COUNTERSIGN_JOB_ID >> 0/0.md"})
		cmd := b.command("countersign", args...)
		cmd.Dir = b.path("repo")
		return timed(cmd)
	}, b.timing("git", "-C", "repo", "status"))
}
