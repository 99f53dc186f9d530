package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/shared/saved"
)

// appendBatch is the most events that share one sync.
const appendBatch = 256

func auditAppendCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "append", Short: "Log the events on stdin, one JSON object a line", Args: console.Takes(),
		Long: `Log the events on stdin. Each has "action", and may have "outcome", "identity",
"device", "scope", "source" and "detail". An event's seq is printed once it is on disk.`,
		Example: `  echo '{"action":"deploy.start","outcome":"ok","detail":{"env":"prod"}}' | countersign audit append`,
		RunE: a.onHost(func(_ *cobra.Command, _ []string) error {
			events := make(chan audit.Event, appendBatch)
			var inputErr error
			go func() {
				defer close(events)
				inputErr = a.readEvents(events)
			}()
			log := a.host.AuditLog()
			for first := range events {
				// Whatever is waiting goes along, but nothing waits for more.
				batch := []audit.Event{first}
				for range len(events) {
					batch = append(batch, <-events)
				}
				head, err := log.Append(batch...)
				if err == nil {
					err = a.reportSeqs(head.Seq-int64(len(batch))+1, head.Seq)
				}
				if err != nil {
					return err
				}
			}
			return inputErr
		}),
	}
}

func (a *app) reportSeqs(first, last int64) error {
	format, out := "%d\n", bufio.NewWriter(a.Stdout)
	if a.JSON {
		format = `{"seq":%d}` + "\n"
	}
	for seq := first; seq <= last; seq++ {
		_, _ = fmt.Fprintf(out, format, seq) // Flush reports it
	}
	return out.Flush()
}

// readEvents goes on after an event that it refuses, so that the rest aren't lost.
func (a *app) readEvents(events chan<- audit.Event) error {
	read, refused := 0, 0
	for values := saved.NewValues(a.Stdin, audit.MaxInput); ; read++ {
		text, line, err := values.Next()
		switch {
		case errors.Is(err, io.EOF) && read == 0:
			return errors.New(`stdin holds no event; give one JSON object a line, such as {"action":"deploy.start"}`)
		case errors.Is(err, io.EOF) && refused > 0:
			return fmt.Errorf("%d of %s not logged", refused, escape.Count(read, "event"))
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("line %d can't be read as JSON, so it and all after it were not logged: %w", line, err)
		}
		if event, err := audit.ParseEvent(text); err != nil {
			a.Notef("line %d: %v", line, err)
			refused++
		} else {
			events <- event
		}
	}
}
