package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/daemon/home"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
	"github.com/countersign/countersign/shared/wire"
)

// serve starts countersign-local and enrols this host.
func (b *bench) serve() (stop func()) {
	server := b.command("countersign-local", "--data", "plane")
	server.Stderr = must(os.Create(b.path("plane.log")))
	out := must(server.StdoutPipe())
	check(server.Start())
	must(bufio.NewReader(out).ReadString('\n'))
	for line := range strings.Lines(string(must(os.ReadFile(b.path("plane/demo.env"))))) {
		b.env = append(b.env, strings.TrimSpace(strings.TrimPrefix(line, "export ")))
	}
	b.sh(`countersign enroll "$(countersign org invite)"`)
	return func() {
		_ = server.Process.Signal(syscall.SIGTERM)
		_ = server.Wait()
	}
}

func appendOverHTTP(b *bench) {
	const writers, perTurn = 32, 5000
	defer b.serve()()
	h := home.Home{Dir: b.path("home/.kolo")}
	host := must(h.Enrolment())
	key := must(h.SigningKey(host))
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: writers}}
	sent := 0
	ours, v := medians(3, func() time.Duration {
		bodies := make([][]byte, perTurn)
		for i := range bodies {
			sent++
			r := recordtest.Job(host.OrgID, fmt.Sprint("job", sent))
			r.Execution.Identity = host.Identity()
			bodies[i] = must(record.Attest(r, key))
		}
		var next atomic.Int64
		var group errgroup.Group
		start := time.Now()
		for range writers {
			group.Go(func() (err error) {
				for i := next.Add(1) - 1; i < perTurn && err == nil; i = next.Add(1) - 1 {
					err = post(client, host, bodies[i])
				}
				return err
			})
		}
		check(group.Wait())
		return time.Since(start) / perTurn
	}, signatureCheck)
	b.sh(fmt.Sprintf(`countersign export | countersign verify - | grep -q 'Verified: %d records'`, sent))
	atMost("Append to one org, `countersign-local`, 32 HTTP writers, a record; none failed", ours, "V", v, 10)
}

func post(client *http.Client, host *home.Enrolment, body []byte) error {
	req := must(http.NewRequestWithContext(context.Background(), http.MethodPost, host.APIURL+"/api/v1/attestations", bytes.NewReader(body)))
	req.Header.Set("Authorization", "Bearer "+host.Token)
	req.Header.Set("Content-Type", wire.JSON)
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if _, err = io.Copy(io.Discard, resp.Body); resp.StatusCode != http.StatusCreated {
		return fmt.Errorf("an append got %s", resp.Status)
	}
	return err
}
