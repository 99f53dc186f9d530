package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// files writes n files of random bytes below dir, a hundred to a folder.
func (b *bench) files(dir string, n, size int) {
	random, data := rand.NewChaCha8([32]byte{}), make([]byte, size)
	for i := range n {
		_, _ = random.Read(data)
		b.write(fmt.Sprintf("%s/%d/%d.md", dir, i/100, i), data)
	}
}

func (b *bench) register(dir string, n, size int) {
	b.files(dir, n, size)
	b.write("home/.kolo/config.json5", fmt.Appendf(nil, "{integrity: {paths: [%q]}}", b.path(dir)))
	b.sh("countersign integrity init --force; sync")
}

func (b *bench) hook(work string, target float64) {
	time.Sleep(3 * time.Second) // the hook trusts no timestamp that is this fresh
	ours, node := medians(15, func() time.Duration {
		cmd := b.command("countersign", "hook", "generic")
		cmd.Stdin = strings.NewReader(fmt.Sprintf(`{"tool":"exec","cwd":%q,"params":{"command":"go test ./... 2>&1 | tee test.log"}}`, b.dir))
		return timed(cmd)
	}, b.timing("node", "-e", "0"))
	atMost("`hook` as a process, "+work, ours, "`node -e 0`", node, target)
}

func gateAndHook(b *bench) {
	status := b.timing("countersign", "integrity", "status")
	b.register("few", 3, 4<<10)
	b.hook("3 registered files", 0.25)

	b.register("many", 10_000, 4<<10)
	b.hook("10,000 registered files", 1)
	b.sh("find many -type f -exec sha256sum {} + > sums")
	ours, yardstick := medians(7, status, b.timing("sha256sum", "--quiet", "-c", "sums"))
	atMost("Gate, 10,000 files of 4 KB", ours, "`sha256sum -c`", yardstick, 0.5)

	b.register("large", 4, 256<<20)
	ours, yardstick = medians(3, status, b.timing("sh", "-c", "exec openssl dgst -sha256 large/0/*"))
	atMost("Gate, 4 files of 256 MB", ours, "`openssl dgst`", yardstick, 0.7)
	b.peakMemory("The same, peak memory", 64, nil, "integrity", "status")
}
