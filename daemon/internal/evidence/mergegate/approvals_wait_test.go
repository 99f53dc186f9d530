package mergegate

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

func TestTheGateWaitsForTheReviewThatStartedIt(t *testing.T) {
	approval := record.ForgeReview{ID: record.Known[int64](1<<53 - 1), State: record.ReviewApproved}
	stored, err := json.Marshal(record.Forge{
		Header: record.Header{Ver: record.VerForge}, Event: record.EventReview, Review: record.Known(approval),
	})
	must(t, err)
	var asked atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		page := wire.Page{}
		if asked.Add(1) > 1 {
			page.Records = []jsontext.Value{stored}
		}
		answer(rw, page)
	}))
	defer server.Close()
	api, err := client.New(server.URL, "token")
	must(t, err)
	g := Gate{API: api, Terms: Terms{PRURL: "https://" + repo + "/pull/7"}}

	if arrived, err := g.awaitReview(t.Context(), approval, time.Minute); !arrived || err != nil {
		t.Errorf("a late review: arrived is %v, %v", arrived, err)
	}
	dismissal := record.ForgeReview{ID: approval.ID, State: record.ReviewDismissed}
	if arrived, err := g.awaitReview(t.Context(), dismissal, 0); arrived || err != nil {
		t.Errorf("an approval was taken for its dismissal: arrived is %v, %v", arrived, err)
	}
}
