package audit

import (
	"os"
	"os/user"
	"strconv"
)

// ByOperator returns an event of whoever runs this program, from the command line.
func ByOperator(action, outcome string, detail any) Event {
	name := strconv.Itoa(os.Getuid())
	if u, err := user.LookupId(name); err == nil {
		name = u.Username
	}
	device, _ := os.Hostname() // without one it is null
	return Event{Identity: "operator:" + name, Device: device, Action: action, Outcome: outcome, Source: "cli", Detail: detail}
}
