package awstest

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Call is one request to the endpoint. Each of the SDK's retries is another.
type Call struct {
	Service   string // "dynamodb" or "kms"
	Operation string // such as "Sign"
	// Actions are the IAM permissions that it needs, such as "kms:Sign".
	Actions []string
}

// A Fault is how a call fails.
type Fault int

// The faults.
const (
	None    Fault = iota
	Lost          // it does nothing and gets a 500
	Applied       // it takes effect and gets a 500
	Denied        // it does nothing and gets AccessDeniedException
)

// Calls returns the calls since the start or [AWS.ResetCalls], oldest first.
func (a *AWS) Calls() []Call {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.calls)
}

// ResetCalls forgets the calls so far.
func (a *AWS) ResetCalls() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.calls = nil
}

// Intercept lets decide, which may run concurrently, fail each later call. Nil ends that.
func (a *AWS) Intercept(decide func(Call) Fault) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.intercept = decide
}

// FailKMS takes KMS down or brings it back. It replaces any [AWS.Intercept].
func (a *AWS) FailKMS(down bool) {
	a.Intercept(func(c Call) Fault {
		if down && c.Service == "kms" {
			return Lost
		}
		return None
	})
}

func (a *AWS) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		refuse(w, "SerializationException", err.Error())
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	prefix, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	call, backend := Call{Service: "dynamodb", Operation: operation}, a.dynamoDB
	if prefix == "TrentService" {
		call.Service = "kms"
		backend = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { a.keys.serve(w, r, operation, body) })
	}
	call.Actions = actions(call, body)

	a.mu.Lock()
	a.calls = append(a.calls, call)
	decide := a.intercept
	a.mu.Unlock()
	fault := None
	if decide != nil {
		fault = decide(call)
	}
	switch fault {
	case None:
		backend.ServeHTTP(w, r)
	case Denied:
		refuse(w, "AccessDeniedException", "not authorized to perform "+strings.Join(call.Actions, ", "))
	case Applied:
		backend.ServeHTTP(httptest.NewRecorder(), r)
		fallthrough
	case Lost:
		answer(w, http.StatusInternalServerError, map[string]string{"__type": "InternalFailure", "message": "injected fault"})
	}
}

// actions follows IAM, which has no permission for a transaction, only for what is in it.
func actions(call Call, body []byte) []string {
	if call.Operation != "TransactWriteItems" {
		return []string{call.Service + ":" + call.Operation}
	}
	var request struct{ TransactItems []map[string]jsontext.Value }
	_ = json.Unmarshal(body, &request) // the emulator refuses a malformed request
	var needed []string
	for _, item := range request.TransactItems {
		for kind := range item {
			needed = append(needed, "dynamodb:"+kind+"Item")
		}
	}
	slices.Sort(needed)
	return slices.Compact(needed)
}

func refuse(w http.ResponseWriter, code, message string) {
	answer(w, http.StatusBadRequest, map[string]string{"__type": code, "message": message})
}

func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/x-amz-json-1.1")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body) // fails only when the client has gone
}
