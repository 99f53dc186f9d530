package transcript

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/localstack/internal/awstest"
	"github.com/countersign/countersign/localstack/internal/oidctest"
	"github.com/countersign/countersign/localstack/internal/proxytest"
	"github.com/countersign/countersign/localstack/server"
	"github.com/countersign/countersign/shared/wire"
)

// A site is one transcript's control plane, behind a front that injects faults. The
// front keeps its port while the plane is stopped, so no other test can take it.
type site struct {
	aws    *awstest.AWS
	ring   signer.Ring
	github *oidctest.GitHub
	// replaced is what "plane unrotate" puts back.
	replaced signer.Ring
	// These are acme's.
	adminToken, webhookSecret string
	// daysBehind moves the date on each of the plane's answers, and answered counts them.
	daysBehind, answered atomic.Int64

	mu           sync.Mutex
	plane        *server.Server
	fronts       []*httptest.Server
	drop, portal int
	tear         int
	// forgeries are answers that the front gives in the plane's place, by the end of their path.
	forgeries map[string]forgery
	backups   map[string][]item
}

type forgery struct {
	status int
	body   string
}

type siteKey struct{}

func siteOf(ts *testscript.TestScript) *site { return ts.Value(siteKey{}).(*site) }

func newSite() (*site, error) {
	aws, err := awstest.New()
	if err != nil {
		return nil, err
	}
	s := &site{aws: aws, ring: aws.Ring(), forgeries: map[string]forgery{}, backups: map[string][]item{}}
	s.github = oidctest.Start()
	s.mu.Lock()
	s.newFront()
	s.mu.Unlock()
	if err := s.start(); err != nil {
		s.close()
		return nil, err
	}
	token, err := s.plane.Tenants.CreateOrg(context.Background(), "acme")
	if err != nil {
		s.close()
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.adminToken = token.Secret
	return s, nil
}

// env points a program at the site's first address, as acme's admin.
func (s *site) env() []string {
	return []string{"KIWI_API_URL=" + s.fronts[0].URL, "KIWI_TOKEN=" + s.adminToken, "AWS_ENDPOINT_URL=" + s.aws.URL}
}

func (s *site) close() {
	for _, front := range s.fronts {
		front.Close()
	}
	_ = s.stop()
	s.aws.Close()
	s.github.Close()
}

func (s *site) start() (err error) {
	s.plane, err = server.Start(server.Config{Table: s.aws.Table(), Ring: s.ring, Issuer: s.github.URL, IssuerHost: s.host()})
	return err
}

// host is where programs reach the site now.
func (s *site) host() string { return s.fronts[len(s.fronts)-1].Listener.Addr().String() }

func (s *site) stop() error {
	running := s.plane
	s.plane = nil
	if running == nil {
		return nil
	}
	return running.Close()
}

// newFront opens an address. Those before it hang up on every request. The caller holds s.mu.
func (s *site) newFront() string {
	mine := len(s.fronts) + 1
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		running, moved, drop, portal := s.plane, mine != len(s.fronts), s.drop > 0, s.portal > 0
		s.drop, s.portal = s.drop-1, s.portal-1
		torn := s.tears(r)
		forged, isForged := s.forgeries[path.Base(r.URL.Path)]
		for name := range r.URL.Query() {
			if byName, ok := s.forgeries["?"+name]; ok {
				forged, isForged = byName, true
			}
		}
		s.mu.Unlock()
		switch {
		case running == nil || moved || torn:
			panic(http.ErrAbortHandler)
		case isForged:
			w.Header().Set("Content-Type", wire.JSON)
			if forged.status >= http.StatusBadRequest {
				w.Header().Set("Content-Type", wire.ProblemJSON)
			}
			w.WriteHeader(forged.status)
			_, _ = io.WriteString(w, forged.body)
		case portal:
			_, _ = io.WriteString(w, "<html>Sign in to continue</html>")
		case drop:
			proxytest.To(running.URL).ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		default:
			proxy := proxytest.To(running.URL)
			proxy.ModifyResponse = s.onAnswer
			proxy.ServeHTTP(w, r)
		}
	}))
	s.fronts = append(s.fronts, front)
	return front.URL
}

func (s *site) onAnswer(answer *http.Response) error {
	s.answered.Add(1)
	answer.Header.Set("Date", time.Now().UTC().AddDate(0, 0, -int(s.daysBehind.Load())).Format(http.TimeFormat))
	return nil
}

// tears shrinks a page of the chain to one record, and reports one that must fail.
func (s *site) tears(r *http.Request) bool {
	query := r.URL.Query()
	after, err := strconv.Atoi(query.Get("after"))
	if s.tear == 0 || err != nil {
		return false
	}
	query.Set("limit", "1")
	r.URL.RawQuery = query.Encode()
	return after >= s.tear
}

// startAfresh empties the table, and makes acme again under another ring.
func (s *site) startAfresh(ring signer.Ring) error {
	s.backups["empty"] = []item{}
	if err := errors.Join(s.restore("empty"), s.restart(ring)); err != nil {
		return err
	}
	token, err := s.plane.Tenants.CreateOrg(context.Background(), "acme")
	s.adminToken = token.Secret
	return err
}

func (s *site) restart(ring signer.Ring) error {
	if err := s.stop(); err != nil {
		return err
	}
	s.ring = ring
	return s.start()
}
