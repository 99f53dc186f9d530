package githubtest

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	// firstAttemptID has 19 digits, as GitHub's have, and a float64 can't hold it.
	firstAttemptID = 3_812_345_678_901_234_561
	// attemptsPerPage is small, so that a test's few fill several pages.
	attemptsPerPage = 2
)

// Deliveries stands in for the part of GitHub's API that lists one webhook's deliveries and redelivers them.
type Deliveries struct {
	// Token is the one that it accepts.
	Token string
	// Deliver posts an event, and returns the answer's status, or 0 if none came.
	Deliver func(Event) int

	mu       sync.Mutex
	attempts []attempt
}

type attempt struct {
	Event
	status int
}

// Send delivers an event and lists the attempt.
func (d *Deliveries) Send(e Event) {
	status := d.Deliver(e)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.attempts = append(d.attempts, attempt{e, status})
}

// Handler serves the API of the webhook at a path such as /repos/acme/shop/hooks/1.
func (d *Deliveries) Handler(path string) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+path+"/deliveries", d.list)
	mux.HandleFunc("POST "+path+"/deliveries/{id}/attempts", d.redeliver)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+d.Token {
			http.Error(w, "Bad credentials", http.StatusUnauthorized)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func (d *Deliveries) sofar() []attempt {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.attempts)
}

// list gives the newest first. The nth attempt is dated n seconds into 2027.
func (d *Deliveries) list(w http.ResponseWriter, r *http.Request) {
	attempts := d.sofar()
	if cursor, err := strconv.Atoi(r.FormValue("cursor")); err == nil {
		attempts = attempts[:min(max(cursor, 0), len(attempts))]
	}
	rest, page := max(len(attempts)-attemptsPerPage, 0), []object{}
	for i := len(attempts) - 1; i >= rest; i-- {
		page = append(page, object{
			"id": firstAttemptID + int64(i), "guid": attempts[i].GUID, "event": attempts[i].Kind, "status_code": attempts[i].status,
			"delivered_at": stamp(time.Date(2027, time.January, 1, 0, 0, i, 0, time.UTC)),
		})
	}
	if rest > 0 {
		w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?cursor=%d>; rel="next"`, r.Host, r.URL.Path, rest))
	}
	_ = json.MarshalWrite(w, page) // the caller has gone
}

func (d *Deliveries) redeliver(w http.ResponseWriter, r *http.Request) {
	attempts := d.sofar()
	id, err := strconv.ParseInt(r.PathValue("id"), 10, 64)
	if err != nil || id < firstAttemptID || id-firstAttemptID >= int64(len(attempts)) {
		http.NotFound(w, r)
		return
	}
	d.Send(attempts[id-firstAttemptID].Event)
	w.WriteHeader(http.StatusAccepted)
}
