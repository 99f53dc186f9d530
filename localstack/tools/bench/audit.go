package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// event makes a line of about 400 bytes.
var event = `{"action":"tool.call","outcome":"ok","identity":"agent","detail":{"command":"` +
	strings.Repeat("go test ./... ", 5) + `"}}` + "\n"

// syncedWrite is 1/S.
func (b *bench) syncedWrite() time.Duration {
	const n = 2000
	f := must(os.Create(b.path("synced")))
	defer f.Close()
	line, start := make([]byte, 400), time.Now()
	for range n {
		must(f.Write(line))
		check(dataSync(f))
	}
	return time.Since(start) / n
}

// appending keeps that many events in one `audit append`, sending the next as each is acknowledged.
func (b *bench) appending(callers, n int) time.Duration {
	cmd := b.command("countersign", "audit", "append")
	in, acks := must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))
	check(cmd.Start())
	start := time.Now()
	for i := range n + callers {
		if i >= callers {
			must(acks.ReadSlice('\n'))
		}
		if i < n {
			must(io.WriteString(in, event))
		}
	}
	took := time.Since(start)
	check(in.Close())
	check(cmd.Wait())
	return took / time.Duration(n)
}

func (b *bench) logEvents(n int) {
	b.sh(fmt.Sprintf(`yes '%s' | head -n %d | countersign audit append > /dev/null`, strings.TrimSpace(event), n))
}

func auditLog(b *bench) {
	for _, c := range []struct {
		work       string
		callers, n int
		target     float64
	}{{"1 caller", 1, 2000, 0.3}, {"64 callers", 64, 30_000, 5}} {
		ours, s := medians(3, func() time.Duration { return b.appending(c.callers, c.n) }, b.syncedWrite)
		ratio := float64(s) / float64(ours)
		row("`audit append`, "+c.work, fmt.Sprintf("%d/s", time.Second/ours), fmt.Sprintf("S %d/s", time.Second/s),
			fmt.Sprintf("%.2f", ratio), fmt.Sprintf("≥ %g", c.target), ratio >= c.target)
	}

	check(os.RemoveAll(b.path("home/.kolo/audit")))
	b.logEvents(1_000_000)
	files := must(filepath.Glob(b.path("home/.kolo/audit/audit-*")))
	ours, yardstick := medians(3, b.timing("countersign", "audit", "verify"),
		b.timing("openssl", append([]string{"dgst", "-sha256"}, files...)...))
	atMost("`audit verify`, 1,000,000 lines", ours, "`openssl dgst`", yardstick, 4)
	b.peakMemory("The same, peak memory", 64, nil, "audit", "verify")
}
