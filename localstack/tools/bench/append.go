package main

import (
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

func appendOverHTTP(b *bench) {
	const perTurn = 5000
	p := b.serve()
	defer p.stop()
	ours, v := medians(3, func() time.Duration {
		bodies := make([][]byte, perTurn)
		for i := range bodies {
			bodies[i] = p.attestation()
		}
		var next atomic.Int64
		var group errgroup.Group
		start := time.Now()
		for range writers {
			group.Go(func() (err error) {
				for i := next.Add(1) - 1; i < perTurn && err == nil; i = next.Add(1) - 1 {
					err = p.post(bodies[i])
				}
				return err
			})
		}
		check(group.Wait())
		return time.Since(start) / perTurn
	}, signatureCheck)
	b.sh(fmt.Sprintf(`countersign export | countersign verify - --json | grep -q '"ok":true.*"enrolled":%d,'`, p.jobs.Load()))
	atMost("Append to one org, `countersign-local`, 32 HTTP writers, a record; none failed", ours, "V", v, 10)
}
