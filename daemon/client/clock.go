package client

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// tolerance is how far two clocks may differ and still agree.
const tolerance = 5 * time.Minute

// A Skew is how far this machine's clock is ahead of the control plane's, or 0
// if they agree. Either may be the wrong one, so neither is taken alone.
type Skew time.Duration

// Earlier returns the earlier of the two clocks' readings at this machine's now.
func (s Skew) Earlier(now time.Time) time.Time { return now.Add(-time.Duration(max(s, 0))) }

// Later returns the later of them.
func (s Skew) Later(now time.Time) time.Time { return now.Add(time.Duration(min(s, 0)).Abs()) }

// Err says how the clocks differ, or is nil.
func (s Skew) Err() error {
	if s == 0 {
		return nil
	}
	const layout = "2006-01-02 15:04 UTC"
	now := time.Now().UTC()
	return fmt.Errorf("this host's clock says %s, and the control plane's %s; correct the one that is wrong, "+
		"since records and the audit log carry this host's time",
		now.Format(layout), now.Add(-time.Duration(s)).Format(layout))
}

// Skew compares the clocks as of the last answer. It isn't known before the first.
func (c *Client) Skew() (skew Skew, known bool) {
	if last := c.skew.Load(); last != nil {
		return *last, true
	}
	return 0, false
}

func (c *Client) readClock(answer http.Header) {
	theirs, err := http.ParseTime(answer.Get("Date"))
	if err != nil || answer.Get("Age") != "" { // a cache repeats an old date
		return
	}
	skew := Skew(time.Since(theirs))
	if time.Duration(skew).Abs() <= tolerance {
		skew = 0
	}
	c.skew.Store(&skew)
}

// blameClock adds the likelier cause to a certificate that is out of its dates.
func blameClock(err error) error {
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return fmt.Errorf("%w; if that current time is wrong, correct this machine's clock", err)
	}
	return err
}
