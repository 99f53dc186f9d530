package lambdas

import (
	"net/http"
	"testing"

	"github.com/aws/aws-lambda-go/events"
	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/localstack/internal/oidctest"
	"github.com/countersign/countersign/shared/wire"
)

// exchangeIdentities holds the api function to its issuer, and to the host name that the gateway reports.
func exchangeIdentities(t *testing.T, invoke func([]byte) []byte, github *oidctest.GitHub, admin string) {
	if github.Fetches.Load() != 0 {
		t.Error("a function asked the issuer before any identity came")
	}
	post := func(path string, body any, status int) {
		t.Helper()
		event := events.APIGatewayV2HTTPRequest{
			Version: "2.0", RawPath: path, Body: string(must(json.Marshal(body))), Headers: map[string]string{"authorization": "Bearer " + admin},
		}
		event.RequestContext.DomainName = "api.example.com"
		event.RequestContext.HTTP.Method, event.RequestContext.HTTP.Path = http.MethodPost, path
		answer := decoded[events.APIGatewayV2HTTPResponse](t, invoke(must(json.Marshal(event))))
		if answer.StatusCode != status {
			t.Errorf("%s: got %d %s, want %d", path, answer.StatusCode, answer.Body, status)
		}
	}
	madeFor := func(host string) wire.IdentityTokenRequest {
		return wire.IdentityTokenRequest{OrgID: "acme", IDToken: github.Token("countersign://"+host+"/acme", nil)}
	}
	post("/api/v1/trust-rules", wire.TrustRequest{Repo: oidctest.Repo, RepoID: oidctest.RepoID}, http.StatusCreated)
	post("/api/v1/identity/token", madeFor("other.example.com"), http.StatusUnauthorized)
	ours := madeFor("api.example.com")
	post("/api/v1/identity/token", ours, http.StatusCreated)
	post("/api/v1/identity/token", ours, http.StatusUnauthorized)
}
