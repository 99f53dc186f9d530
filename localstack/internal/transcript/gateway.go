package transcript

import (
	"regexp"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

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
		deadline := time.Now().Add(time.Minute)
		for ts.Exec(args[2], args[3:]...) != nil || !want.MatchString(ts.ReadFile("stdout")) {
			if time.Now().After(deadline) {
				ts.Fatalf("stdout never matched %#q", args[1])
			}
			time.Sleep(50 * time.Millisecond)
		}
	default:
		ts.Fatalf("unknown: gateway %s", args[0])
	}
}
