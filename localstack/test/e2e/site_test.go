package e2e

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strconv"
	"sync"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/localstack/internal/awstest"
	"github.com/countersign/countersign/localstack/internal/proxytest"
	"github.com/countersign/countersign/localstack/server"
	"github.com/countersign/countersign/shared/wire"
)

// A site is one script's control plane, behind a front that injects faults. The
// front keeps its port while the plane is stopped, so no other test can take it.
type site struct {
	aws  *awstest.AWS
	ring signer.Ring
	// These are acme's.
	adminToken, webhookSecret string

	mu           sync.Mutex
	plane        *server.Plane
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

func startSite(env *testscript.Env) error {
	aws, err := awstest.New()
	if err != nil {
		return err
	}
	s := &site{aws: aws, ring: aws.Ring(), forgeries: map[string]forgery{}, backups: map[string][]item{}}
	env.Defer(func() {
		for _, front := range s.fronts {
			front.Close()
		}
		_ = s.stop()
		aws.Close()
	})
	if err := s.start(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	token, err := s.plane.Tenants.CreateOrg(context.Background(), "acme")
	env.Values[siteKey{}], s.adminToken = s, token.Secret
	env.Setenv("KIWI_API_URL", s.newFront())
	env.Setenv("KIWI_TOKEN", token.Secret)
	env.Setenv("AWS_ENDPOINT_URL", aws.URL)
	return err
}

func (s *site) start() (err error) {
	s.plane, err = server.Start(server.Config{Table: s.aws.Table(), Ring: s.ring})
	return err
}

func (s *site) stop() error {
	running := s.plane
	if s.plane = nil; running == nil {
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
			proxytest.To(running.URL).ServeHTTP(w, r)
		}
	}))
	s.fronts = append(s.fronts, front)
	return front.URL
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

func controlPlane(ts *testscript.TestScript, args []string) {
	s := ts.Value(siteKey{}).(*site)
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	switch args[0] {
	case "stop":
		err = s.stop()
	case "unsigned":
		err = s.restart(signer.Ring{})
	case "rekey":
		s.aws.KeyARN, err = signer.CreateKMSKey(context.Background(), s.aws.KMS())
		ts.Check(err)
		ring := s.aws.Ring()
		ring.Retired, err = s.ring.Set(context.Background())
		ts.Check(err)
		err = s.restart(ring)
	case "start", "restart":
		err = s.restart(s.ring)
	case "backup":
		err = s.backup(path.Join(args[1:]...))
	case "restore":
		err = s.restore(path.Join(args[1:]...))
	case "kms":
		s.aws.FailKMS(args[1] == "down")
	case "drop":
		s.drop, err = strconv.Atoi(args[1])
	case "portal":
		s.portal, err = strconv.Atoi(args[1])
	case "tear":
		s.tear, err = strconv.Atoi(args[1])
	case "forge":
		forged := forgery{body: ts.ReadFile(args[3])}
		forged.status, err = strconv.Atoi(args[2])
		s.forgeries[args[1]] = forged
	case "honest":
		clear(s.forgeries)
	case "save":
		req, err := http.NewRequest(http.MethodGet, s.plane.URL+args[1], nil)
		ts.Check(err)
		req.Header.Set("Authorization", "Bearer "+s.adminToken)
		answer := httptest.NewRecorder()
		proxytest.To(s.plane.URL).ServeHTTP(answer, req)
		ts.Check(os.WriteFile(ts.MkAbs(args[2]), answer.Body.Bytes(), 0o600))
	case "tomorrow":
		s.plane.Tenants.Now = func() time.Time { return time.Now().Add(25 * time.Hour) }
	case "move":
		ts.Setenv("KIWI_API_URL", s.newFront())
	case "org":
		token, err := s.plane.Tenants.CreateOrg(context.Background(), args[1])
		ts.Check(err)
		ts.Setenv(args[2], token.Secret)
	default:
		ts.Fatalf("unknown: plane %s", args[0])
	}
	ts.Check(err)
}

func (s *site) restart(ring signer.Ring) error {
	if err := s.stop(); err != nil {
		return err
	}
	s.ring = ring
	return s.start()
}
