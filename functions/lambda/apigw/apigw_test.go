package apigw_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/countersign/countersign/functions/lambda/apigw"
)

func invoke(ctx context.Context, t *testing.T, event events.APIGatewayV2HTTPRequest, h http.HandlerFunc) events.APIGatewayV2HTTPResponse {
	t.Helper()
	event.Version = "2.0"
	answer, err := apigw.Handle(h)(ctx, event)
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

func TestPathsArriveDecoded(t *testing.T) {
	for _, c := range []struct{ stage, raw, want string }{
		{"$default", "/a#b", "/a#b"}, {"$default", "/100%", "/100%"}, {"$default", "/a%2Fb", "/a%2Fb"},
		{"prod", "/prod/api/", "/api/"}, {"prod", "/prod", "/"}, {"prod", "/prod/", "/"}, {"prod", "/product", "/product"},
	} {
		event := events.APIGatewayV2HTTPRequest{RawPath: c.raw}
		event.RequestContext.Stage = c.stage
		answer := invoke(t.Context(), t, event, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.Path) })
		if answer.Body != c.want {
			t.Errorf("%s on stage %s became %s", c.raw, c.stage, answer.Body)
		}
	}
}

func TestRequest(t *testing.T) {
	event := events.APIGatewayV2HTTPRequest{
		RawQueryString: "repo=a%2Cb&repo=c", Headers: map[string]string{"accept": "a, b"}, Cookies: []string{"x=1", "y=2"},
		Body: base64.StdEncoding.EncodeToString([]byte("\xff\x00")), IsBase64Encoded: true,
	}
	event.RequestContext.RequestID = "r1"
	answer := invoke(t.Context(), t, event, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%q %q %d %x %s", r.URL.Query()["repo"], r.Header["Accept"], len(r.Cookies()), body, apigw.RequestID(r.Context()))
	})
	if want := `["a,b" "c"] ["a, b"] 2 ff00 r1`; answer.Body != want || answer.StatusCode != http.StatusOK {
		t.Errorf("got %d %s, want %s", answer.StatusCode, answer.Body, want)
	}
	if _, err := apigw.Handle(http.NotFoundHandler())(t.Context(), event); err == nil {
		t.Error("an event with no version was served")
	}
}

func TestBinaryAndLargeBodiesAreBase64(t *testing.T) {
	for body, encoded := range map[string]bool{"é": false, "\xff": true, strings.Repeat(`"`, 1<<20): true} {
		answer := invoke(t.Context(), t, events.APIGatewayV2HTTPRequest{}, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusCreated)
			fmt.Fprint(w, body)
		})
		want := body
		if encoded {
			want = base64.StdEncoding.EncodeToString([]byte(body))
		}
		if answer.Body != want || answer.IsBase64Encoded != encoded || answer.StatusCode != http.StatusCreated {
			t.Errorf("%.10q became %d %.10q", body, answer.StatusCode, answer.Body)
		}
	}
}

func TestTimeIsLeftToAnswer(t *testing.T) {
	for _, lambdaTimeout := range []time.Duration{10 * time.Second, 15 * time.Minute} {
		ctx, cancel := context.WithTimeout(t.Context(), lambdaTimeout)
		invoke(ctx, t, events.APIGatewayV2HTTPRequest{}, func(_ http.ResponseWriter, r *http.Request) {
			deadline, ok := r.Context().Deadline()
			if left := time.Until(deadline); !ok || left > min(lambdaTimeout, apigw.Timeout)-time.Second {
				t.Errorf("of %v, the handler may use %v", lambdaTimeout, left)
			}
		})
		cancel()
	}
}
