package attest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/record"
)

func TestAWholeNumberMayBeWrittenAsAFloat(t *testing.T) {
	const refused = -1
	for text, want := range map[string]int64{"12": 12, "12.0": 12, "1.2e3": 1200, "12.5": refused, "1e400": refused} {
		var got int64
		for report, err := range Read(strings.NewReader(`{"job_id": "j", "verification": {"duration_ms": ` + text + `}}`)) {
			got = report.Record.Verification.DurationMS.Or(0)
			if err != nil {
				got = refused
			}
		}
		if got != want {
			t.Errorf("%s read as %d, want %d", text, got, want)
		}
	}
}

func readOne(t *testing.T, text string) (report Report, err error) {
	t.Helper()
	for report, err = range Read(strings.NewReader(text)) {
		return report, err
	}
	t.Fatal("no report")
	return report, err
}

func TestTimesAsProgramsPrintThem(t *testing.T) {
	const utc, paris, noZone, noTime = "2027-01-02T10:00:00Z", "2027-01-02T10:00:00+01:00", "has no time zone", "must be a date"
	for text, want := range map[string]string{
		"2027-01-02T10:00:00.000+00:00":             "2027-01-02T10:00:00.000+00:00",
		"2027-01-02 10:00:00Z":                      utc,
		"2027-01-02t10:00:00z":                      utc,
		"2027-01-02T10:00:00+0000":                  utc,
		"2027-01-02 10:00:00+00":                    utc,
		"2027-01-02 10:00:00 UTC":                   utc,
		"2027-01-02T10:00Z":                         utc,
		"20270102T100000Z":                          utc,
		"Sat, 02 Jan 2027 10:00:00 GMT":             utc,
		"Sat Jan  2 10:00:00 UTC 2027":              utc,
		"2027-01-02 10:00:00 +0100":                 paris,
		"2027-01-02 10:00:00 +0100 CET m=+0.5":      paris,
		"2027-01-02T10:00:00+01:00[Europe/Paris]":   paris,
		"Sat Jan 2 10:00:00 2027 +0100":             paris,
		"Sat Jan 02 2027 10:00:00 GMT+0100 (Paris)": paris,
		"2027-01-02 10:00:00,25-0330":               "2027-01-02T10:00:00.25-03:30",
		"2027-01-02 10:00:00 -0300 -03":             "2027-01-02T10:00:00-03:00",

		"2027-01-02T10:00:00":           noZone,
		"2027-01-02 10:00:00.123":       noZone,
		"2027-01-02 10:00:00 CST":       noTime,
		"2027-01-02 10:00:00 UTC+1":     noTime,
		"2027-01-02 10:00:00 GMT +0100": noTime,
		"2027-01-02 10:00:00 +2500":     noTime,
		"2027-02-30 10:00:00Z":          noTime,
		"01/02/2027 10:00:00Z":          noTime,
		"2027-01-02":                    noTime,
		"1798884000":                    noTime,
	} {
		report, err := readOne(t, fmt.Sprintf(`{"job_id":"j","intent":{"submitted_at":%q},"delivery":{"opened_at":%[1]q}}`, text))
		r := report.Record
		if err == nil && (r.Intent.SubmittedAt.String() != want || r.Delivery.OpenedAt.String() != want) ||
			err != nil && !strings.HasPrefix(err.Error(), "delivery.opened_at "+want) {
			t.Errorf("%s: got %v and %v, want %s", text, r.Intent.SubmittedAt, err, want)
		}
	}
}

func TestAReportCannotClaimWhatOnlyRunObserves(t *testing.T) {
	var optional []string
	for _, section := range record.KindOf(record.VerExecution).Root().Members {
		for _, m := range section.Members {
			if !m.Optional {
				continue
			}
			optional = append(optional, m.Path)
			text, _ := json.Marshal(map[string]any{"job_id": "j", section.Name: map[string]any{m.Name: largest(m)}})
			report, err := readOne(t, string(text))
			got, _ := json.Marshal(report.Record)
			kept, allowed := strings.Contains(string(got), `"`+m.Name+`":`), m.Path == "execution.agent"
			if err != nil || kept != allowed || report.Overruled == allowed {
				t.Errorf("%s: kept %v, overruled %v, error %v", m.Path, kept, report.Overruled, err)
			}
		}
	}
	if !slices.Contains(optional, "verification.suite") {
		t.Errorf("only %v were tried", optional)
	}
}
