package released

import (
	"net/http"
	"strings"
	"time"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/wire"
)

// checkViews demands that the dashboard's views count what the release sealed, with no step but the sweep.
func (u *upgrade) checkViews() {
	chain := chainOf(u.reader)
	jobs := 0
	for _, r := range chain {
		if r.Ver == "kiwi.ver/v1" {
			jobs++
		}
	}
	// A reader folds a short chain by itself, so only the cursors show that the sweep has.
	if u.table != nil {
		for _, view := range []string{"changes.1", "hosts.2", "jobs.1", "totals.1"} {
			u.awaitItem(table.Key{PK: "VIEW#" + org + "#" + view, SK: "-"})
		}
	}
	since := "?since=" + u.WrittenAt.AddDate(0, 0, -1).Format(time.DateOnly)
	overview := answer[wire.Overview](u, "overview"+since+"&until="+u.WrittenAt.AddDate(0, 0, 1).Format(time.DateOnly))
	listed, hosts := answer[wire.Jobs](u, "jobs"), answer[wire.HostStatuses](u, "host-status?show=all")
	var ofHosts int64
	for _, host := range hosts.Hosts {
		ofHosts += host.Jobs
	}
	old := strings.Count(read(u.t, u.file("chain.jsonl")), `"ver":"kiwi.ver/v1"`)
	if old == 0 || overview.Jobs.Jobs < old || overview.Jobs.Jobs > jobs || len(listed.Records) != jobs || ofHosts != int64(jobs) {
		u.t.Errorf("of %d jobs, %d the release's, the overview has %d, the list %d and the hosts %d",
			jobs, old, overview.Jobs.Jobs, len(listed.Records), ofHosts)
	}
	changes := answer[wire.Changes](u, "changes"+since)
	for _, coverage := range []wire.Coverage{overview.Coverage, listed.Coverage, hosts.Coverage, changes.Coverage} {
		if coverage.Through != coverage.Length || coverage.Through < int64(len(chain)) {
			u.t.Errorf("a view covers %+v of %d records", coverage, len(chain))
		}
	}
}

func (u *upgrade) awaitItem(key table.Key) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		items, err := u.table.Get(u.t.Context(), key)
		check(u.t, err)
		if len(items) > 0 {
			return
		}
	}
	u.t.Fatalf("the sweep never wrote %s", key.PK)
}

func answer[T any](u *upgrade, path string) T {
	req, err := http.NewRequestWithContext(u.t.Context(), http.MethodGet, u.url+"/api/v1/"+path, nil)
	check(u.t, err)
	req.Header.Set("Authorization", "Bearer "+u.ReadToken)
	return decode[T](u.t, send(u.t, req))
}
