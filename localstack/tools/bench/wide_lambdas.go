package main

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/localstack/internal/awstest"
)

func lambdas(b *bench) {
	for folder, target := range map[string][]string{"here": nil, "arm64": {"GOOS=linux", "GOARCH=arm64"}} {
		build := exec.CommandContext(context.Background(), "go", "build", "-trimpath", "-tags=lambda.norpc", "-ldflags=-s -w",
			"-o", b.path(folder)+"/", "./functions/cmd/...")
		build.Env = append(append(os.Environ(), "CGO_ENABLED=0"), target...)
		timed(build)
	}
	aws := must(awstest.New())
	defer aws.Close()
	b.env = append(b.env, aws.Env()...)
	tenants := aws.Tenants()
	token := must(tenants.CreateOrg(context.Background(), "acme")).Secret
	secret := must(tenants.WebhookSecrets(aws.WebhookKey()).Rotate(context.Background(), "acme")).Secret
	for _, sample := range []string{"api-whoami", "keys", "sweep", "webhook-merge"} {
		name, _, _ := strings.Cut(sample, "-")
		text, mac := must(os.ReadFile("events/"+sample+".json")), hmac.New(sha256.New, []byte(secret))
		var request events.APIGatewayV2HTTPRequest
		check(json.Unmarshal(text, &request))
		mac.Write([]byte(request.Body))
		event := strings.NewReplacer("cstok_REPLACE_ME", token, "sha256=REPLACE_ME", fmt.Sprintf("sha256=%x", mac.Sum(nil))).Replace(string(text))
		want := `"statusCode":20`
		if name == "sweep" {
			want = `"sealed":`
		}
		size := float64(must(os.Stat(b.path("arm64/"+name))).Size()) / (1 << 20)
		b.compare(fmt.Sprintf("Lambda `%s` (%.1f MiB for arm64), start to first answer", name, size),
			func() time.Duration { return b.firstAnswer(name, event, want) }, "`countersign version`", b.timing("countersign", "version"))
	}
	b.notes = append(b.notes, "\nStart to first answer is a process on this machine, with DynamoDB and KMS emulated on loopback. "+
		"It is not a Lambda cold start.")
}

// firstAnswer plays Lambda's runtime API for one event.
func (b *bench) firstAnswer(function, event, want string) time.Duration {
	answers := make(chan string, 1)
	var sent atomic.Bool
	runtime := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPost:
			answer, _ := io.ReadAll(r.Body)
			w.WriteHeader(http.StatusAccepted)
			answers <- string(answer)
		case sent.Swap(true):
			<-r.Context().Done()
		default:
			w.Header().Set("Lambda-Runtime-Aws-Request-Id", "1")
			w.Header().Set("Lambda-Runtime-Deadline-Ms", strconv.FormatInt(time.Now().Add(time.Minute).UnixMilli(), 10))
			_, _ = io.WriteString(w, event)
		}
	}))
	defer runtime.Close()
	cmd := b.command(b.path("here/" + function))
	cmd.Env = append(cmd.Environ(), "AWS_LAMBDA_RUNTIME_API="+runtime.Listener.Addr().String())
	start := time.Now()
	check(cmd.Start())
	defer func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}()
	select {
	case answer := <-answers:
		if !strings.Contains(answer, want) {
			panic(function + " answered " + answer)
		}
		return time.Since(start)
	case <-time.After(20 * time.Second):
		panic(function + " did not answer")
	}
}
