// Package oidctest stands in, on loopback, for GitHub's issuer of identities and for the service that a runner asks for them.
package oidctest

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// The job that a token describes, unless a test says otherwise.
const (
	Repo     = "acme/shop"
	RepoID   = 4711
	Workflow = "acme/shop/.github/workflows/agent.yml@refs/heads/main"
)

// Claims replace a token's usual ones.
type Claims map[string]any

// keys are slow to make, so a process shares them and makes each when it is first used.
var keys = map[string]func() *rsa.PrivateKey{"first": sync.OnceValue(newKey), "second": sync.OnceValue(newKey)}

func newKey() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, 2048)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A GitHub is both services, at one address, which is the issuer's URL.
type GitHub struct {
	*httptest.Server
	// Away makes the issuer answer 502, and RolledOver makes it sign with, and publish only, its second key.
	Away, RolledOver atomic.Bool
	// Fetches counts the times that the issuer was asked for its settings.
	Fetches atomic.Int64

	jobs sync.Map // of Claims, by request token
	runs atomic.Int64
}

// Start serves until Close.
func Start() *GitHub { return start("") }

// StartEnterprise is [Start] for an Enterprise Server, whose repositories are on the issuer's own host.
func StartEnterprise() *GitHub { return start("/_services/token") }

func start(path string) *GitHub {
	g, mux := &GitHub{}, http.NewServeMux()
	mux.HandleFunc("GET /.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		g.Fetches.Add(1)
		if g.Away.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		answer(w, Claims{"issuer": g.URL, "jwks_uri": g.URL + "/.well-known/jwks"})
	})
	mux.HandleFunc("GET /.well-known/jwks", func(w http.ResponseWriter, _ *http.Request) {
		key := g.Key()
		answer(w, Claims{"keys": []any{Claims{"kty": "of a later day"}, key.Public()}})
	})
	mux.HandleFunc("GET /idtoken", func(w http.ResponseWriter, r *http.Request) {
		claims, known := g.jobs.Load(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		if !known || r.URL.Query().Get("api-version") != "2.0" {
			http.Error(w, "who is "+r.Header.Get("Authorization"), http.StatusUnauthorized)
			return
		}
		answer(w, Claims{"value": g.Token(r.URL.Query().Get("audience"), claims.(Claims))})
	})
	g.Server = httptest.NewServer(http.StripPrefix(path, mux))
	g.URL += path
	return g
}

func answer(w http.ResponseWriter, body any) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(must(json.Marshal(body)))
}

// Key returns the key with which the issuer signs now.
func (g *GitHub) Key() jose.JSONWebKey {
	id := "first"
	if g.RolledOver.Load() {
		id = "second"
	}
	return jose.JSONWebKey{Key: keys[id](), KeyID: id, Use: "sig"}
}

// Job returns the variables of a job whose tokens have those claims.
func (g *GitHub) Job(claims Claims) []string {
	token := "request-" + rand.Text()
	g.jobs.Store(token, claims)
	return []string{
		"GITHUB_ACTIONS=true", "ACTIONS_ID_TOKEN_REQUEST_URL=" + g.URL + "/idtoken?api-version=2.0", "ACTIONS_ID_TOKEN_REQUEST_TOKEN=" + token,
		"GITHUB_RUN_ID=" + strconv.FormatInt(g.runs.Add(1), 10),
	}
}

// Token returns a new identity token.
func (g *GitHub) Token(audience string, claims Claims) string {
	return g.Signed(jose.SigningKey{Algorithm: jose.RS256, Key: g.Key()}, audience, claims)
}

// Signed is [GitHub.Token] with any key.
func (g *GitHub) Signed(key jose.SigningKey, audience string, claims Claims) string {
	now := time.Now().Unix()
	all := Claims{
		"iss": g.URL, "aud": audience, "jti": rand.Text(), "iat": now, "nbf": now - 300, "exp": now + 300,
		"sub": "repo:acme/shop:ref:refs/heads/main", "repository": Repo, "repository_id": "4711",
		"job_workflow_ref": Workflow, "ref": "refs/heads/main", "actor": "octocat", "event_name": "workflow_dispatch",
	}
	maps.Copy(all, claims)
	return must(must(must(jose.NewSigner(key, nil)).Sign(must(json.Marshal(all)))).CompactSerialize())
}
