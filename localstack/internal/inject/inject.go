// Package inject makes a control plane's table and signer go wrong on the
// soak's orders. Only a build with the tag "soak" links it.
package inject

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/intercept"
)

// A Way is how a call goes wrong.
type Way string

// What DynamoDB and KMS can do.
const (
	Throttle      Way = "throttle"
	Fail          Way = "fail"
	Stall         Way = "stall"
	ApplyThenFail Way = "apply, then fail"
	FailThenApply Way = "fail, then apply"
	// ApplyThenHang holds a call open, so that the process can be killed just after it.
	ApplyThenHang Way = "apply, then hang"
)

// What they never do. These break the chain, to show that the soak would notice.
const (
	// Lose reports a commit as done without making it.
	Lose Way = "lose"
	// Unclaim leaves the claims out of a commit, so that a replay is sealed again.
	Unclaim Way = "unclaim"
)

// An Order strikes the next Calls calls of Op that come before Until.
type Order struct {
	ID    int          `json:"id"`
	Op    intercept.Op `json:"op"`
	Way   Way          `json:"way"`
	Calls int          `json:"calls"`
	Until time.Time    `json:"until"`
	// Writing, unless empty, spares commits that write no partition with this prefix.
	Writing string `json:"writing"`
	PauseMS int    `json:"pause_ms"`
}

func (o *Order) aimsAt(call *intercept.Call) bool {
	return o.Op == call.Op && o.Calls > 0 && time.Now().Before(o.Until) &&
		(o.Writing == "" || slices.ContainsFunc(call.Writes, writing(o.Writing)))
}

func writing(prefix string) func(table.Write) bool {
	return func(w table.Write) bool { return strings.HasPrefix(w.PK, prefix) }
}

var errInjected = errors.New("injected failure")

type injector struct {
	mu      sync.Mutex
	orders  []*Order
	strikes io.Writer
}

// Obey returns a hook that follows orders, one JSON object a line, and writes an
// order's ID to strikes for each call that it has struck.
func Obey(orders io.Reader, strikes io.Writer) intercept.Hook {
	in := &injector{strikes: strikes}
	go func() {
		for lines := bufio.NewScanner(orders); lines.Scan(); {
			o := new(Order)
			if err := json.Unmarshal(lines.Bytes(), o); err != nil {
				panic(err)
			}
			in.mu.Lock()
			in.orders = append(in.orders, o)
			in.mu.Unlock()
		}
		os.Exit(0) // the soak has gone, and nobody else would end this process
	}()
	return in.hook
}

func (in *injector) take(call *intercept.Call) *Order {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, o := range in.orders {
		if o.aimsAt(call) {
			o.Calls--
			return o
		}
	}
	return nil
}

func (in *injector) hook(ctx context.Context, call *intercept.Call) error {
	o := in.take(call)
	if o == nil {
		return call.Do(ctx)
	}
	if o.Way == ApplyThenFail || o.Way == ApplyThenHang {
		if err := call.Do(ctx); err != nil {
			return err // nothing was applied, so this is no strike
		}
	}
	fmt.Fprintln(in.strikes, o.ID)
	switch pause := time.Duration(o.PauseMS) * time.Millisecond; o.Way {
	case Throttle:
		return table.ErrBusy
	case Stall:
		table.Sleep(ctx, pause)
		return errors.Join(ctx.Err(), call.Do(ctx))
	case FailThenApply:
		time.AfterFunc(pause, func() { _ = call.Do(context.WithoutCancel(ctx)) })
	case ApplyThenHang:
		<-ctx.Done()
	case Lose:
		return nil
	case Unclaim:
		for i, w := range call.Writes {
			if writing("CLAIM#")(w) {
				call.Writes[i].Op = table.Delete
			}
		}
		return call.Do(ctx)
	}
	return errInjected
}
