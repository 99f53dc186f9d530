package transcript

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strconv"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/localstack/internal/proxytest"
)

func controlPlane(ts *testscript.TestScript, args []string) {
	s := siteOf(ts)
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	switch args[0] {
	case "stop":
		err = s.stop()
	case "unsigned":
		err = s.restart(signer.Ring{})
	case "keyless":
		err = s.startAfresh(signer.Ring{})
		ts.Setenv("KIWI_TOKEN", s.adminToken)
	case "rekey":
		s.aws.KeyARN, err = signer.CreateKMSKey(context.Background(), s.aws.KMS())
		ts.Check(err)
		ring := s.aws.Ring()
		ring.Retired, err = s.ring.Set(context.Background())
		ts.Check(err)
		err = s.restart(ring)
	case "unrotate":
		s.ring, s.replaced = s.replaced, s.ring
		err = s.restart(s.ring)
	case "rotate":
		s.replaced = s.ring
		err = s.rotate()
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

// rotate restarts the plane with a new key, which the old one names.
func (s *site) rotate() (err error) {
	ctx := context.Background()
	s.aws.KeyARN, err = signer.CreateKMSKey(ctx, s.aws.KMS())
	if err != nil {
		return err
	}
	ring := s.aws.Ring()
	next, err := ring.Signer.Key(ctx)
	if err != nil {
		return err
	}
	list, err := s.ring.Rotate(ctx, next, time.Now())
	if err != nil {
		return err
	}
	ring.Retired, ring.Statements, err = signer.ParseRetired(list)
	if err != nil {
		return err
	}
	return s.restart(ring)
}

func dropKey(ts *testscript.TestScript, args []string) {
	s := siteOf(ts)
	restart := func(ring signer.Ring) {
		s.mu.Lock()
		defer s.mu.Unlock()
		ts.Check(s.restart(ring))
	}
	whole, lacking := s.ring, s.ring
	lacking.Retired = nil
	ts.Setenv("DROPPED", whole.Retired[0].ID)
	restart(lacking)
	ts.Check(ts.Exec(args[0], args[1:]...))
	restart(whole)
}

func setClock(ts *testscript.TestScript, args []string) {
	days, err := strconv.ParseInt(args[0], 10, 64)
	ts.Check(err)
	siteOf(ts).daysBehind.Store(days)
}

func countRequests(ts *testscript.TestScript, args []string) {
	n := siteOf(ts).answered.Swap(0)
	if args[0] != "-" && args[0] != strconv.FormatInt(n, 10) {
		ts.Fatalf("there were %d requests, want %s", n, args[0])
	}
}
