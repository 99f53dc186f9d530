package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"
)

// growth times the same calls on a large org and log, and on small ones, by turns.
func growth(large *bench) {
	inScratch(large.bin, func(small *bench) {
		big, little := large.serve(), small.serve()
		defer big.stop()
		defer little.stop()
		big.grow(1_000_000)
		little.grow(1000)
		for b, lines := range map[*bench]int{large: 1_000_000, small: 1000} {
			b.logEvents(lines)
			b.sh("sync")
		}
		// Within three times counts as flat: a proof and a B-tree are both twice as deep.
		const flat = 3
		for _, c := range []struct {
			work string
			do   func(*plane)
		}{
			{"one job", func(p *plane) { p.get(fmt.Sprintf("jobs/job%d/record", 1+rand.N(p.jobs.Load()))) }},
			{"a bundle", func(p *plane) { p.get(fmt.Sprintf("jobs/job%d/bundle", 1+rand.N(p.jobs.Load()))) }},
			{"the newest page", func(p *plane) { p.get("records?order=desc&host=" + p.host.ID) }},
			{"one append", func(p *plane) { check(p.post(p.attestation())) }},
		} {
			ours, base := medians(101, timeOf(func() { c.do(big) }), timeOf(func() { c.do(little) }))
			atMost("1,000,000 records: "+c.work, ours, "at 1,000,", base, flat)
		}
		for _, command := range []string{"tail", "append"} {
			call := func(b *bench) func() time.Duration {
				return func() time.Duration {
					cmd := b.command("countersign", "audit", command)
					cmd.Stdin = strings.NewReader(event)
					return timed(cmd)
				}
			}
			ours, base := medians(31, call(large), call(small))
			atMost("1,000,000 audit lines: `audit "+command+"` as a process", ours, "at 1,000,", base, flat)
		}
	})
}

func (p *plane) get(path string) { must(p.call(http.MethodGet, path, "", nil, http.StatusOK)) }

func timeOf(f func()) func() time.Duration {
	return func() time.Duration {
		start := time.Now()
		f()
		return time.Since(start)
	}
}
