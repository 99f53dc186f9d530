package attest

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/countersign/countersign/shared/record"
)

var (
	errNoZone = errors.New("has no time zone, so it could be any of many moments; end it in Z, or in an offset such as +01:00")
	errNoTime = errors.New("must be a date, a time and its offset from UTC, such as 2027-01-02T15:04:05Z; " +
		"a zone's abbreviation, such as CST, can mean several")
)

// timeLayouts are those of ISO 8601, SQL, mail, git, date(1) and JavaScript, less their zones. A year never has two digits.
var timeLayouts = []string{
	"2006-01-02T15:04:05", "2006-01-02 15:04:05", "2006-01-02T15:04", "2006-01-02 15:04", "20060102T150405",
	"Mon, 2 Jan 2006 15:04:05", "2 Jan 2006 15:04:05", "Mon Jan 2 15:04:05 2006", "Mon Jan 2 2006 15:04:05",
}

// These are compiled late, because every hook call starts this program.
var (
	// zoned splits off an offset or UTC, and then what Go, Java or JavaScript add to name the zone again.
	zoned = sync.OnceValue(func() *regexp.Regexp {
		const offset, name = `([+-](?:[01]\d|2[0-3]))(?::?([0-5]\d))?`, `(?: [A-Z]{3,5}| [+-]\d{2,4}|\[[\w/+:-]+\])?`
		return regexp.MustCompile(`^(.*?\d) ?(?:Z(?:\[[\w/]+\])?|UTC|GMT|` + offset + name + `|GMT` + offset + ` \(.*\))(?: M=[+-][\d.]+)?$`)
	})
	// zoneBeforeYear is how date(1) writes UTC.
	zoneBeforeYear = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(` (UTC|GMT) (\d{4})$`) })
)

// readTimes writes each time of a report in RFC 3339.
func readTimes(r *record.Record) (err error) {
	r.EditStrings(func(m *record.Member, s string) string {
		if m.Form != record.FormTime {
			return s
		}
		text, wrong := rfc3339(s)
		if wrong != nil && err == nil {
			err = fmt.Errorf("%s %w", m.Path, wrong)
		}
		return text
	})
	return err
}

func rfc3339(s string) (string, error) {
	if record.FormTime.Allows(s) {
		return s, nil
	}
	s = strings.ToUpper(strings.Join(strings.Fields(record.Clip(s, record.MaxName)), " "))
	s = zoneBeforeYear().ReplaceAllString(s, " $2 $1")
	if _, ok := parseLocal(s); ok {
		return "", errNoZone
	}
	match := zoned().FindStringSubmatch(s)
	if match == nil {
		return "", errNoTime
	}
	local, ok := parseLocal(match[1])
	if !ok {
		return "", errNoTime
	}
	zone := "Z"
	if hours := match[2] + match[4]; hours != "" {
		zone = hours + ":" + cmp.Or(match[3]+match[5], "00")
	}
	t, err := time.Parse(time.RFC3339, local.Format("2006-01-02T15:04:05.999999999")+zone)
	return t.Format(time.RFC3339Nano), err
}

func parseLocal(s string) (time.Time, bool) {
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, s); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
