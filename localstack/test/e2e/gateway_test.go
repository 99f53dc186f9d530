package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// rpc is a program that calls the gateway at $GATEWAY, with $DEVICE as its
// token, and prints the HTTP status and the body:
//
//	rpc METHOD [PARAMS]
//	rpc /health
func rpc() {
	check := func(err error) {
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
	verb, path, body := http.MethodGet, os.Args[1], ""
	if !strings.HasPrefix(path, "/") {
		verb, path = http.MethodPost, "/rpc"
		body = fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, os.Args[1], append(os.Args, "{}")[2])
	}
	req, err := http.NewRequest(verb, os.Getenv("GATEWAY")+path, strings.NewReader(body))
	check(err)
	req.Header.Set("Content-Type", "application/json")
	if token := os.Getenv("DEVICE"); token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	res, err := http.DefaultClient.Do(req)
	check(err)
	defer res.Body.Close()
	answer, err := io.ReadAll(res.Body)
	check(err)
	fmt.Printf("%d %s", res.StatusCode, answer)
}

// gateway holds the commands for scripts that run `countersign serve`:
//
//	gateway at FILE                     wait for the URL in FILE, and set GATEWAY
//	gateway pair SCOPE                  pair a device, and set DEVICE to its token and ID to its id
//	gateway until REGEXP PROG [ARG...]  exec until stdout matches
func gateway(ts *testscript.TestScript, args []string) {
	switch args[0] {
	case "at":
		gateway(ts, []string{"until", `^http://127\.0\.0\.1:\d+\n`, "cat", args[1]})
		capture(ts, []string{"GATEWAY"})
	case "pair":
		ts.Check(ts.Exec("rpc", "device.pair.request", `{"name":"test","scopes":["`+args[1]+`"]}`))
		capture(ts, []string{"ID", `"id":"(dev_\w+)"`})
		capture(ts, []string{"CLAIM", `"claim":"(\w+)"`})
		ts.Check(ts.Exec("countersign", "devices", "approve", ts.Getenv("ID")))
		ts.Check(ts.Exec("rpc", "device.pair.collect", `{"claim":"`+ts.Getenv("CLAIM")+`"}`))
		capture(ts, []string{"DEVICE", `"token":"(\w+)"`})
	case "until":
		want := regexp.MustCompile("(?m)" + args[1])
		for deadline := time.Now().Add(time.Minute); ts.Exec(args[2], args[3:]...) != nil || !want.MatchString(ts.ReadFile("stdout")); time.Sleep(50 * time.Millisecond) {
			if time.Now().After(deadline) {
				ts.Fatalf("stdout never matched %#q", args[1])
			}
		}
	default:
		ts.Fatalf("unknown: gateway %s", args[0])
	}
}
