package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/functions/lambda/apigw"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/localstack/server"
	"github.com/countersign/countersign/shared/wire"
)

// dashboard times each view's first content in a large org and a small one, by turns.
func dashboard(b *bench) {
	if _, err := os.Stat("localstack/test/browser/node_modules"); err != nil {
		row("The dashboard", "not run: `.ci/run browser` installs what it needs", "", "", "", false)
		return
	}
	large, small := serveCounted(b.sampleOrg(1_000_000)), serveCounted(b.sampleOrg(1000))
	defer large.stop()
	defer small.stop()

	browser := b.command("node", must(filepath.Abs("localstack/test/browser/first-content.js")))
	browser.Stderr = os.Stderr
	visits, times := must(browser.StdinPipe()), must(browser.StdoutPipe())
	check(browser.Start())
	defer func() { _, _ = visits.Close(), browser.Wait() }()

	const rows, target = "tbody tr", 500 * time.Millisecond
	for _, v := range []struct{ name, address, selector string }{
		{"Overview, 30 days", "", ".tiles"},
		{"Overview, a year", "?since=365d", ".tiles"},
		{"Jobs", "jobs", rows},
		{"Jobs, the failed ones of a repository", "jobs?outcome=failed&repo=REPO", rows},
		{"Jobs, a word search", "jobs?q=retry", rows},
		{"Jobs, a word that none has", "jobs?q=zeppelin", ".empty, .foot [role=status] time"},
		{"Changes", "changes", rows},
		{"A pull request", "changes/MERGE", ".change h1"},
		{"Hosts", "hosts", rows},
	} {
		visit := func(s *countedSite) func() time.Duration {
			return func() time.Duration {
				s.calls.Store(0)
				s.items.Store(0)
				url := s.url + "/#/" + s.names.Replace(v.address)
				must(fmt.Fprintf(visits, "%s\n", must(json.Marshal(map[string]string{"url": url, "token": s.token, "selector": v.selector}))))
				var ms float64
				must(fmt.Fscanln(times, &ms))
				return time.Duration(ms * float64(time.Millisecond))
			}
		}
		ours, base := medians(5, visit(large), visit(small))
		ratio := fmt.Sprintf("%.2f", float64(ours)/float64(base))
		row(v.name, large.cost(ours), "at 1,000, "+small.cost(base), ratio, "≤ 500 ms", ours <= target)
	}
}

// A countedSite is the local control plane, run in this process so that its requests' reads of the table can be counted.
type countedSite struct {
	table.Table
	calls, items atomic.Int64
	url, token   string
	// names fills an address in with the newest merge and its repository.
	names *strings.Replacer
	stop  func()
}

func serveCounted(dir string) *countedSite {
	ctx, cancel := context.WithCancel(context.Background())
	s, stopped := new(countedSite), make(chan struct{})
	s.stop = func() {
		cancel()
		<-stopped
	}
	printed, stdout := io.Pipe()
	go func() {
		defer close(stopped)
		stdout.CloseWithError(server.Run(ctx, server.Options{Data: dir, Listen: server.DefaultListen, Adjust: func(c *server.Config) {
			s.Table = c.Table
			c.Table, c.Log = s, slog.New(slog.DiscardHandler)
		}}, stdout, os.Stderr))
	}()
	s.url = strings.TrimSpace(must(bufio.NewReader(printed).ReadString('\n')))
	s.token = string(regexp.MustCompile(wire.TokenPrefix + `\w+`).Find(must(os.ReadFile(filepath.Join(dir, server.DefaultOrg+".env")))))

	req := must(http.NewRequestWithContext(ctx, http.MethodGet, s.url+"/api/v1/changes?since=30d&agent=true&limit=1", nil))
	req.Header.Set("Authorization", "Bearer "+s.token)
	resp, err := http.DefaultClient.Do(req)
	check(err)
	defer resp.Body.Close()
	var page wire.Changes
	check(json.UnmarshalRead(resp.Body, &page))
	if len(page.Changes) == 0 {
		panic(fmt.Sprintf("%s gives no merge of the last 30 days (%s); delete it", dir, resp.Status))
	}
	s.names = strings.NewReplacer("MERGE", fmt.Sprint(page.Changes[0].Seq), "REPO", fmt.Sprint(page.Changes[0].Repo))
	return s
}

func (s *countedSite) Get(ctx context.Context, keys ...table.Key) (map[table.Key]table.Item, error) {
	s.count(ctx, len(keys))
	return s.Table.Get(ctx, keys...)
}

func (s *countedSite) Range(ctx context.Context, q table.Query) ([]table.Item, error) {
	items, err := s.Table.Range(ctx, q)
	s.count(ctx, len(items))
	return items, err
}

// count leaves out the sweep's reads.
func (s *countedSite) count(ctx context.Context, items int) {
	if apigw.RequestID(ctx) != "" {
		s.calls.Add(1)
		s.items.Add(int64(items))
	}
}

func (s *countedSite) cost(d time.Duration) string {
	return fmt.Sprintf("%s, %d calls, %d items", short(d), s.calls.Load(), s.items.Load())
}
