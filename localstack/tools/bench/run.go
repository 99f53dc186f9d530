package main

import (
	"fmt"
	"slices"
	"time"
)

// runOverhead times a whole sandboxed job, sealed and verified, whose agent edits one file and whose guard does nothing.
func runOverhead(b *bench) {
	defer b.serve().stop()
	status := b.timing("git", "-C", "repo", "status", "--porcelain")
	b.files("repo", 20_000, 200)
	b.commitFiles()
	ours, g := medians(11, b.job(), status)
	atMost("A default `run` that changes one file of 20,000", ours, "`git status`", g, 6.5)
	ours, srt := medians(11, b.job(), b.srt("repo", "true"))
	row("The same", short(ours), "`srt` running `true` "+short(srt), fmt.Sprintf("%.2f", float64(ours)/float64(srt)), "", false)
	ours, g = medians(11, b.job("--guard-in-place"), status)
	within("The same with `--guard-in-place`", ours, "`git status` "+short(g), "4 × it + 100 ms", 4*g+100*time.Millisecond)

	b.files("repo/more", 80_000, 200)
	b.commitFiles()
	ours, g = medians(7, b.job(), status)
	within("A default `run` that changes one file of 100,000", ours, "`git status` "+short(g), "5 × it + 100 ms", 5*g+100*time.Millisecond)

	b.write("repo/.gitignore", []byte("ignored/\n"))
	b.files("repo/ignored", 100_000, 200)
	b.commitFiles()
	ours, g = medians(7, b.job(), status)
	// A walk looks at each file's change time.
	_, walk := medians(7, status, b.timing("find", "repo/ignored", "-type", "f", "-cnewer", "repo/.git/index"))
	within("The same, with 100,000 ignored files besides", ours, "`git status` "+short(g)+", a walk by `find` "+short(walk),
		"5 × it + 100 ms + 2 walks", 5*g+100*time.Millisecond+2*walk)
}

// commitFiles commits all that is in the folder repo. It waits first, because git rereads files that are as new as its index.
func (b *bench) commitFiles() {
	b.sh(`cd repo; git init -q; sleep 1
		git config user.name bench; git config user.email bench@example.com; git config gc.auto 0
		git add -A; git commit -qm files; sync`)
}

// job gives each job another tree, so that the checkout always has something to update.
func (b *bench) job(flags ...string) func() time.Duration {
	return func() time.Duration {
		b.sh("git -C repo checkout -q 0/0.md")
		args := slices.Concat([]string{"run", "--task", "t", "--guard", "true"}, flags,
			[]string{"--", "sh", "-c", "echo $COUNTERSIGN_JOB_ID >> 0/0.md"})
		cmd := b.command("countersign", args...)
		cmd.Dir = b.path("repo")
		return timed(cmd)
	}
}

func within(work string, ours time.Duration, yardstick, target string, allowed time.Duration) {
	row(work, short(ours), yardstick, fmt.Sprintf("%.2f of the target", float64(ours)/float64(allowed)), "≤ "+target, ours <= allowed)
}
