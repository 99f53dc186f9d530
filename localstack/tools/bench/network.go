package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"time"
)

// sandboxNetwork has curl fetch from a server of this process, through each sandbox's proxy.
// It asks for a tunnel, as it would for HTTPS. The times are curl's own, so they leave out each sandbox's start.
func sandboxNetwork(b *bench) {
	defer b.serve().stop()
	b.repository()
	server := httptest.NewServer(http.HandlerFunc(serveZeros))
	defer server.Close()
	address := server.Listener.Addr().String()
	for _, c := range []struct {
		work              string
		connections, size int
	}{{"1 GB", 1, 1_000_000_000}, {"1,000 short connections", 1000, 100}} {
		curl := fmt.Sprintf(`curl -sSf --noproxy '' --proxytunnel --proxy "$HTTP_PROXY" -w '%%{stderr}%%{size_download} %%{time_total}\n' `+
			`'http://%s/%d?[1-%d]' > /dev/null 2> .times || { cat .times; exit 1; }`, address, c.size, c.connections)
		job := timeOf(func() {
			cmd := b.command("countersign", "run", "--task", "t", "--guard", "true", "--allow-host", address, "--", "sh", "-c", curl)
			cmd.Dir = b.path("repo")
			timed(cmd)
		})
		inside := func(run func() time.Duration) func() time.Duration {
			return func() time.Duration {
				run()
				return b.transferTime(c.connections, c.size)
			}
		}
		ours, srt := medians(3, inside(job), inside(b.srt("repo", curl, address)))
		ratio := float64(srt) / float64(ours)
		row("Through the sandbox's network: "+c.work, short(ours), "`srt` "+short(srt),
			fmt.Sprintf("%.2f times its rate", ratio), "≥ 3", ratio >= 3)
	}
}

var zeros = make([]byte, 1<<20)

// serveZeros answers /N with N bytes, and lets the client hang up: `srt` can lose the end of an answer if the server is first.
func serveZeros(w http.ResponseWriter, r *http.Request) {
	left := must(strconv.Atoi(r.URL.Path[1:]))
	w.Header().Set("Content-Length", strconv.Itoa(left))
	w.Header().Set("Connection", "close")
	for left > 0 {
		n, err := w.Write(zeros[:min(left, len(zeros))])
		if err != nil {
			return
		}
		left -= n
	}
	check(http.NewResponseController(w).Flush())
	<-r.Context().Done()
}

// transferTime sums what curl noted, once it is sure that every byte came.
func (b *bench) transferTime(connections, size int) (total time.Duration) {
	const times = "repo/.times"
	b.expect(times, fmt.Sprint(size, " "), connections)
	for line := range strings.Lines(string(must(os.ReadFile(b.path(times))))) {
		total += must(time.ParseDuration(strings.Fields(line)[1] + "s"))
	}
	check(os.Remove(b.path(times)))
	return total
}
