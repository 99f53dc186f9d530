package changes

import (
	"fmt"
	"strconv"
	"time"
)

const day = 24 * time.Hour

// ParsePeriod reads a period's ends, each a date in UTC, an RFC 3339 time or an age such as 30d.
// A date as the end is included. With no end, until is zero.
func ParsePeriod(start, end string, now time.Time) (since, until time.Time, err error) {
	since, err = parseMoment("start", start, now, 0)
	if err != nil || end == "" {
		return since, until, err
	}
	until, err = parseMoment("end", end, now, day)
	if err == nil && !since.Before(until) {
		err = fmt.Errorf("the period starts at %s, which is not before its end at %s", stamp(since), stamp(until))
	}
	return since, until, err
}

func parseMoment(name, text string, now time.Time, intoDate time.Duration) (time.Time, error) {
	if date, err := time.Parse(time.DateOnly, text); err == nil && date.Year() < 9999 {
		return date.Add(intoDate), nil
	}
	if t, err := time.Parse(time.RFC3339, text); err == nil && t.Year() > 0 && t.Year() < 9999 {
		return t.UTC(), nil
	}
	if last := len(text) - 1; last > 0 {
		const longest = 200 * 365 * day
		unit := map[byte]time.Duration{'s': time.Second, 'm': time.Minute, 'h': time.Hour, 'd': day, 'w': 7 * day}[text[last]]
		if n, err := strconv.ParseUint(text[:last], 10, 63); err == nil && unit > 0 && time.Duration(n) <= longest/unit {
			return now.Add(-time.Duration(n) * unit).UTC(), nil
		}
	}
	return time.Time{}, fmt.Errorf("the period's %s, %.60q, is not a date (2026-07-01), an RFC 3339 time (2026-07-01T09:00:00Z) "+
		"or an age (12h, 30d, 2w)", name, text)
}
