package workflows

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/cgi" //nolint:gosec // git's own server, on loopback
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/countersign/countersign/localstack/internal/awstest"
	"github.com/countersign/countersign/localstack/internal/githubtest"
	"github.com/countersign/countersign/localstack/internal/oidctest"
	"github.com/countersign/countersign/localstack/internal/programs"
	"github.com/countersign/countersign/localstack/server"
)

const (
	jobToken  = "ghs_theJobsToken"
	assetPath = "/api/repos/acme/shop/releases/assets/1"
	runsPath  = "/api/repos/acme/shop/actions/runs"
)

// A site is a control plane, a stand-in for GitHub with the private repository acme/shop, and a developer's clone of that.
type site struct {
	root    string
	env     []string // the developer's, who is an admin too
	github  *httptest.Server
	issuer  *oidctest.GitHub
	webhook githubtest.Webhook
	// checksum is that of the release's archive.
	checksum string
	// failedHeads have a failed run for their push. reruns are the heads whose run was started again.
	failedHeads, reruns sync.Map
}

func newSite(t *testing.T) *site {
	s := &site{root: t.TempDir(), issuer: oidctest.StartEnterprise()}
	t.Cleanup(s.issuer.Close)
	aws, err := awstest.New()
	check(t, err)
	t.Cleanup(aws.Close)
	plane, err := server.Start(server.Config{Table: aws.Table(), Ring: aws.Ring(), Issuer: s.issuer.URL})
	check(t, err)
	t.Cleanup(func() { check(t, plane.Close()) })
	admin, err := plane.Tenants.CreateOrg(t.Context(), "acme")
	check(t, err)
	s.github = httptest.NewServer(s.routes(t))
	t.Cleanup(s.github.Close)

	for _, dir := range []string{"home", "clone"} {
		check(t, os.Mkdir(filepath.Join(s.root, dir), 0o700))
	}
	s.env = append(programs.Env(filepath.Join(s.root, "home"), programs.Countersign.Shipped(t)),
		"KIWI_API_URL="+plane.URL, "KIWI_TOKEN="+admin.Secret, "SOURCE="+programs.Root(t), "GITHUB="+s.github.URL)
	// The archive holds a link to the program, which would take seconds to pack for each run.
	s.sh(t, `
		git config --global user.name test; git config --global user.email test@example.com
		git init -q --bare -b main ../git/acme/shop; git init -q -b main
		git remote add origin "$GITHUB/acme/shop"; git remote set-url --push origin ../git/acme/shop
		mkdir -p ../release/bin ../release/share/countersign
		ln -s "$(command -v countersign)" ../release/bin/
		cp "$SOURCE/daemon/packaging/countersign.apparmor" ../release/share/countersign/
		tar -czf ../release.tar.gz -C .. release`)
	s.checksum = fmt.Sprintf("%x", sha256.Sum256([]byte(read(t, s.root, "release.tar.gz"))))
	s.webhook = githubtest.Webhook{URL: plane.URL + "/api/v1/webhooks/github/acme", Secret: s.sh(t, "countersign org webhook-secret")}
	return s
}

// routes serve git, the release and the runs, all only to the job's token. /mirror has the archive for requests with no token.
func (s *site) routes(t *testing.T) http.Handler {
	git, err := exec.LookPath("git")
	check(t, err)
	archive := func(w http.ResponseWriter, r *http.Request) {
		http.ServeFile(w, r, filepath.Join(s.root, "release.tar.gz"))
	}
	mux := http.NewServeMux()
	mux.Handle("/acme/", &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{
		"GIT_PROJECT_ROOT=" + filepath.Join(s.root, "git"), "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=job", "GIT_CONFIG_NOSYSTEM=1",
	}})
	mux.HandleFunc("GET "+assetPath, archive)
	mux.HandleFunc("GET "+runsPath, func(w http.ResponseWriter, r *http.Request) {
		head, conclusion := r.FormValue("head_sha"), "success"
		if _, failed := s.failedHeads.Load(head); failed {
			conclusion = "failure"
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"workflow_runs": []map[string]any{
			{"name": "Another", "run_number": 9, "conclusion": "failure", "rerun_url": s.github.URL + "/wrong"},
			{"name": "Countersign", "run_number": 2, "conclusion": conclusion, "rerun_url": s.github.URL + runsPath + "/" + head + "/rerun"},
			{"name": "Countersign", "run_number": 1, "conclusion": "failure", "rerun_url": s.github.URL + "/wrong"},
		}})
	})
	mux.HandleFunc("POST "+runsPath+"/{head}/rerun", func(_ http.ResponseWriter, r *http.Request) {
		s.reruns.Store(r.PathValue("head"), true)
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		switch given := r.Header.Get("Authorization"); {
		case r.URL.Path == "/mirror" && given == "":
			archive(w, r)
		case password == jobToken, given == "Bearer "+jobToken:
			mux.ServeHTTP(w, r)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
}

// try runs a script in the developer's clone.
func (s *site) try(t *testing.T, script string) (stdout, stderr string, err error) {
	var errors strings.Builder
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env, cmd.Stderr = filepath.Join(s.root, "clone"), s.env, &errors
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), errors.String(), err
}

func (s *site) sh(t *testing.T, script string) string {
	t.Helper()
	stdout, stderr, err := s.try(t, script)
	if err != nil {
		t.Fatalf("%s: %v\n%s\n%s", script, err, stdout, stderr)
	}
	return stdout
}

// pinned returns a workflow of this checkout with the release's checksum in it.
func (s *site) pinned(t *testing.T, path string) string {
	return strings.Replace(read(t, programs.Root(t), path), `ARCHIVE_SHA256: ""`, `ARCHIVE_SHA256: "`+s.checksum+`"`, 1)
}

func read(t *testing.T, dir, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, name))
	check(t, err)
	return string(text)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
