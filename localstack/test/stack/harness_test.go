// Package stack_test runs the built functions and countersign-admin against
// emulated AWS, and holds template.yaml to what they really do.
package stack_test

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/localstack/internal/awstest"
	"github.com/countersign/countersign/localstack/internal/programs"
	"github.com/countersign/countersign/shared/wire"
)

const (
	root       = "../../.."
	currentKey = "!If [Rotated !Ref SigningKeyArn !GetAtt FirstSigningKey.Arn]"
	webhookKey = "!GetAtt WebhookKey.Arn"
	tableName  = "!If [Restored !Ref RestoredTableName !Ref Table]"
	tableARN   = "!If [Restored !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${RestoredTableName} " +
		"!GetAtt Table.Arn]"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sameSet(t *testing.T, what string, declared, used []string) {
	t.Helper()
	set := func(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }
	if declared, used = set(declared), set(used); !slices.Equal(declared, used) {
		t.Errorf("%s:\ntemplate.yaml has %q\nthe code uses     %q", what, declared, used)
	}
}

// A stack is the template, deployed on emulated AWS.
type stack struct {
	*testing.T
	cloud      *awstest.AWS
	template   node
	parameters map[string]string
}

func deploy(t *testing.T) *stack {
	return &stack{t, awstest.Start(t), template(t), map[string]string{}}
}

func (s *stack) resolve(value node) string {
	switch text := value.String(); {
	case text == tableName:
		return cmp.Or(s.parameters["RestoredTableName"], s.cloud.TableName)
	case text == webhookKey:
		return s.cloud.WebhookKeyARN
	case text == currentKey && s.parameters["SigningKeyArn"] == "":
		return s.cloud.KeyARN
	case text == currentKey:
		return s.parameters["SigningKeyArn"]
	case value.Tag == "!Ref" && s.template.at("Parameters."+value.Value).Kind != 0:
		return s.parameters[value.Value]
	case value.Tag != "!!str":
		s.Fatalf("this test can't resolve %s", text)
	}
	return value.Value
}

// credentials is what reaches AWS, with none of the product's own settings.
func (s *stack) credentials() []string {
	return slices.DeleteFunc(s.cloud.Env(), func(entry string) bool { return !strings.HasPrefix(entry, "AWS_") })
}

func (s *stack) variables(id string) map[string]node {
	variables := s.template.at("Globals.Function.Environment.Variables").members()
	maps.Copy(variables, s.template.at("Resources."+id+".Properties.Environment.Variables").members())
	return variables
}

// A function is a running Lambda, behind as much of the runtime API as it needs.
type function struct {
	*stack
	events, answers chan []byte
	exited          chan struct{}
	stop            func()
	log             bytes.Buffer // to be read only after stop
	actions         []string     // the IAM actions that it has used
}

// start runs a function with the template's settings, and then any overrides.
func (s *stack) start(id string, overrides ...string) *function {
	f := &function{stack: s, events: make(chan []byte), answers: make(chan []byte, 1), exited: make(chan struct{})}
	runtime := httptest.NewServer(http.HandlerFunc(f.serveRuntime))
	ctx, cancel := context.WithCancel(s.Context())
	cmd := exec.CommandContext(ctx, programs.Lambda(strings.ToLower(strings.TrimSuffix(id, "Function"))).Path(s))
	cmd.Env = append(s.credentials(), programs.RaceOptions, "AWS_LAMBDA_RUNTIME_API="+runtime.Listener.Addr().String())
	for name, value := range s.variables(id) {
		cmd.Env = append(cmd.Env, name+"="+s.resolve(value))
	}
	cmd.Env, cmd.Stdout = append(cmd.Env, overrides...), &f.log
	must(s.T, cmd.Start())
	go func() {
		_ = cmd.Wait() // it refuses to start, or is killed
		close(f.exited)
	}()
	f.stop = func() {
		cancel()
		<-f.exited
		runtime.Close()
	}
	s.Cleanup(f.stop)
	return f
}

func (f *function) serveRuntime(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPost {
		answer, _ := io.ReadAll(r.Body)
		f.answers <- answer
		w.WriteHeader(http.StatusAccepted)
		return
	}
	select {
	case event := <-f.events:
		w.Header().Set("Lambda-Runtime-Aws-Request-Id", "1")
		w.Header().Set("Lambda-Runtime-Deadline-Ms", strconv.FormatInt(time.Now().Add(time.Minute).UnixMilli(), 10))
		w.Write(event)
	case <-f.exited:
	}
}

// invoke returns the function's HTTP answer, if it gives one, or why it failed.
func (f *function) invoke(event any) (events.APIGatewayV2HTTPResponse, error) {
	var answer struct {
		events.APIGatewayV2HTTPResponse
		Error string `json:"errorMessage"`
	}
	text, err := json.Marshal(event)
	must(f.T, err)
	f.cloud.ResetCalls()
	for unsent := f.events; ; {
		select {
		case unsent <- text:
			unsent = nil // the function may ask for its next event before its answer is read
		case <-f.exited:
			return answer.APIGatewayV2HTTPResponse, errors.New("the function exited: " + f.log.String())
		case text := <-f.answers:
			for _, call := range f.cloud.Calls() {
				f.actions = append(f.actions, call.Actions...)
			}
			must(f.T, json.Unmarshal(text, &answer))
			if answer.Error != "" || answer.StatusCode >= 400 {
				err = errors.New(string(text))
			}
			return answer.APIGatewayV2HTTPResponse, err
		}
	}
}

func request(route, token, body string) events.APIGatewayV2HTTPRequest {
	event := events.APIGatewayV2HTTPRequest{
		Version: "2.0", Body: body,
		Headers: map[string]string{"authorization": "Bearer " + token, "content-type": "application/json"},
	}
	event.RequestContext.Stage = "$default"
	event.RequestContext.HTTP.Method, event.RawPath, _ = strings.Cut(route, " ")
	event.RawPath, event.RawQueryString, _ = strings.Cut(event.RawPath, "?")
	return event
}

// delivery is an event that GitHub sends for the org acme.
func delivery(secret, name, body string) events.APIGatewayV2HTTPRequest {
	event, mac := request("POST "+wire.WebhookPath+"acme", "", body), hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	event.Headers["x-github-event"], event.Headers["x-hub-signature-256"] = name, fmt.Sprintf("sha256=%x", mac.Sum(nil))
	return event
}

func (s *stack) webhookSecret() string {
	made, err := s.cloud.Tenants().WebhookSecrets(s.cloud.WebhookKey()).Rotate(s.Context(), "acme")
	must(s.T, err)
	return made.Secret
}

// admin runs countersign-admin with the settings of the stack's AdminEnvironment output, and then any overrides.
func (s *stack) admin(args string, overrides ...string) (stdout, stderr string, code int) {
	sub := s.template.at("Outputs.AdminEnvironment.Value").list()
	env := s.credentials()
	for _, entry := range strings.Fields(sub[0].Value)[1:] {
		if strings.HasPrefix(entry, "AWS_") {
			continue
		}
		if strings.HasPrefix(entry, "KIWI_API_URL=") {
			if strings.HasPrefix(args, "key ") {
				env = append(env, "KIWI_API_URL="+s.serveKeys())
			}
			continue
		}
		env = append(env, os.Expand(entry, func(name string) string {
			value := sub[1].at(name)
			if value.Kind == 0 {
				value.Tag, value.Value = "!Ref", name
			}
			return s.resolve(value)
		}))
	}
	var out, errs strings.Builder
	cmd := exec.CommandContext(s.Context(), programs.Admin.Path(s), strings.Fields(args)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = slices.Concat(env, []string{programs.RaceOptions}, overrides), &out, &errs
	err := cmd.Run()
	if cmd.ProcessState == nil {
		s.Fatal(err)
	}
	return strings.TrimSuffix(out.String(), "\n"), errs.String(), cmd.ProcessState.ExitCode()
}

// serveKeys returns a loopback URL at which the keys function answers, as it is deployed now.
func (s *stack) serveKeys() string {
	keys := s.start("KeysFunction")
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, _ := keys.invoke(request("GET "+r.URL.Path, "", ""))
		w.WriteHeader(answer.StatusCode)
		fmt.Fprint(w, answer.Body)
	}))
	s.Cleanup(gateway.Close)
	return gateway.URL
}

func (s *stack) createOrg() (token string) {
	token, stderr, code := s.admin("org create acme")
	if code != 0 {
		s.Fatal(stderr)
	}
	return token
}
