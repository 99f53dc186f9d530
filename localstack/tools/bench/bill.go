package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/functions/table/awsmodel"
)

// List prices in us-east-1, in dollars, with no free tier.
const (
	writeUnitPrice  = 0.625e-6
	readUnitPrice   = 0.125e-6
	signaturePrice  = 15e-6
	decryptionPrice = 3e-6
	requestPrice    = 1e-6
	invocationPrice = 0.2e-6
	gbSecondPrice   = 0.0000133334 // on arm64
	sentGBPrice     = 0.09
	loggedGBPrice   = 0.50
	// These are for a month.
	keptLogGBPrice = 0.03
	tableGBPrice   = 0.25
	backupGBPrice  = 0.20
	keyPrice       = 1
	metricPrice    = 0.30
	alarmPrice     = 0.10
)

// What each engineer is assumed to do.
const (
	workDays      = 21
	workDay       = 8 * time.Hour
	turnsADay     = 40
	pullsADay     = 2
	checksAPull   = 2
	visitsADay    = 2
	mostTurnFiles = 5
)

// What the stack is assumed to be, and what can't be counted in virtual time.
const (
	month         = 730 * time.Hour
	billedMonth   = 12
	logMonths     = 3
	kmsKeys       = 2
	customMetrics = 7
	alarms        = 9
	// cpuTime is added to each invocation, and platformLog is what Lambda and API Gateway log of one.
	cpuTime     = 20 * time.Millisecond
	platformLog = 500
)

// A tally is what one kind of work used.
type tally struct {
	awsmodel.Usage
	// Times is how often the work was done.
	Times                              int
	Requests, Invocations, Decryptions int
	SentBytes, LogBytes                int
	GBSeconds                          float64
}

// A teamSample is a stretch of a team's working day, as TestATeamsDay prints it.
type teamSample struct {
	Engineers, Hosts int
	Minutes          int
	Work             map[string]*tally
	// IdleSweeps are those after hours.
	IdleSweeps tally
	// StoredBytes is how much the table grew for good, and Throttled counts the calls that AWS would have refused.
	StoredBytes, TurnBytes, Throttled int
}

// The kinds of work. The sweep seals what waits, links merges and folds the views.
const (
	turnWork  = "A turn's record"
	proofWork = "Its host's check and proofs"
	pullWork  = "A pull request"
	visitWork = "A visit to the dashboard"
	sweepWork = "A sweep in working hours"
)

// timesAMonth comes from the assumptions, so that a sample's luck doesn't scale the bill.
func (s teamSample) timesAMonth(work string) float64 {
	aDay := map[string]int{turnWork: turnsADay, proofWork: turnsADay, pullWork: pullsADay, visitWork: visitsADay}
	if work == sweepWork {
		return workDays * workDay.Minutes()
	}
	return float64(aDay[work] * workDays * s.Engineers)
}

// monthly scales one count up to a month.
func (s teamSample) monthly(count func(tally) float64) float64 {
	total := count(s.IdleSweeps) / float64(s.IdleSweeps.Times) * (month.Minutes() - s.timesAMonth(sweepWork))
	for work, t := range s.Work {
		total += count(*t) / float64(t.Times) * s.timesAMonth(work)
	}
	return total
}

type billLine struct {
	name, unit      string
	amount, dollars float64
}

func (s teamSample) bill() []billLine {
	const gb = 1 << 30
	millions := func(name string, price float64, count func(tally) int) billLine {
		n := s.monthly(func(t tally) float64 { return float64(count(t)) })
		return billLine{name, "million", n / 1e6, n * price}
	}
	gigabytes := func(name string, price, bytes float64) billLine {
		return billLine{name, "GB", bytes / gb, bytes / gb * price}
	}
	stored := float64(s.StoredBytes) / float64(s.Work[turnWork].Times) * s.timesAMonth(turnWork) * billedMonth
	gbSeconds := s.monthly(func(t tally) float64 { return t.GBSeconds })
	const fixed = kmsKeys*keyPrice + customMetrics*metricPrice + alarms*alarmPrice
	return []billLine{
		millions("DynamoDB write units", writeUnitPrice, func(t tally) int { return t.WriteUnits }),
		millions("DynamoDB read units", readUnitPrice, func(t tally) int { return t.ReadUnits }),
		gigabytes("DynamoDB storage", tableGBPrice, stored),
		gigabytes("Point-in-time backups", backupGBPrice, stored),
		millions("KMS signatures", signaturePrice, func(t tally) int { return t.Signatures }),
		millions("KMS decryptions", decryptionPrice, func(t tally) int { return t.Decryptions }),
		millions("API Gateway requests", requestPrice, func(t tally) int { return t.Requests }),
		gigabytes("Data sent", sentGBPrice, s.monthly(func(t tally) float64 { return float64(t.SentBytes) })),
		millions("Lambda invocations", invocationPrice, func(t tally) int { return t.Invocations }),
		{"Lambda time", "thousand GB-seconds", gbSeconds / 1000, gbSeconds * gbSecondPrice},
		gigabytes("Logs", loggedGBPrice+logMonths*keptLogGBPrice, s.monthly(func(t tally) float64 { return float64(t.LogBytes) })),
		{"Keys, metrics and alarms", "in all", kmsKeys + customMetrics + alarms, fixed},
	}
}

func modelledBills(b *bench) {
	samples := inVirtualTime[teamSample]("./localstack/tools/bench", "ATeamsDay", "-teams")
	note := func(format string, args ...any) { b.notes = append(b.notes, fmt.Sprintf(format, args...)) }
	// across prints a row with a cell for each team.
	across := func(name string, cell func(teamSample) string) {
		cells := []string{name}
		for _, s := range samples {
			cells = append(cells, cell(s))
		}
		note("| %s |", strings.Join(cells, " | "))
	}
	heading := func(name string) {
		note("")
		across(name, func(s teamSample) string { return fmt.Sprint(s.Engineers, " engineers") })
		note("|---%s|", strings.Repeat("|---", len(samples)))
	}

	heading(fmt.Sprintf("Modelled bill for month %d", billedMonth))
	for i, line := range samples[0].bill() {
		across(line.name, func(s teamSample) string {
			l := s.bill()[i]
			return fmt.Sprintf("$%.2f (%.5g %s)", l.dollars, float64(int(100*l.amount+0.5))/100, l.unit)
		})
	}
	across("**Total**", func(s teamSample) string {
		total := 0.0
		for _, l := range s.bill() {
			total += l.dollars
		}
		return fmt.Sprintf("**$%.2f** ($%.2f an engineer)", total, total/float64(s.Engineers))
	})

	heading("Write units, read units, signatures and requests of")
	for _, work := range slices.Sorted(maps.Keys(samples[0].Work)) {
		across(work, func(s teamSample) string {
			t := s.Work[work]
			each := func(n int) float64 { return float64(n) / float64(t.Times) }
			return fmt.Sprintf("%.0f, %.0f, %.1f, %.1f", each(t.WriteUnits), each(t.ReadUnits), each(t.Signatures), each(t.Requests))
		})
	}

	heading("The sample, on a new table")
	across("Run", func(s teamSample) string {
		return fmt.Sprintf("%d turns by %d hosts in %d minutes", s.Work[turnWork].Times, s.Hosts, s.Minutes)
	})
	across("A turn's record, as its host sends it", func(s teamSample) string { return fmt.Sprint(s.TurnBytes, " bytes") })
	across("Write and read units a second", func(s teamSample) string {
		var writes, reads int
		for _, t := range s.Work {
			writes, reads = writes+t.WriteUnits, reads+t.ReadUnits
		}
		return fmt.Sprintf("%d and %d", writes/s.Minutes/60, reads/s.Minutes/60)
	})
	across("Calls throttled", func(s teamSample) string { return fmt.Sprint(s.Throttled) })

	note("\nOn each of %d days of %.0f hours, an engineer records %d turns of 1 to %d files, merges %d pull requests that are "+
		"tested once and checked %d times, and opens the dashboard %d times. A host checks the control plane after every turn. "+
		"Each invocation gets %v of CPU and %d bytes of AWS's own logs. Prices are us-east-1's, with no free tier.",
		workDays, workDay.Hours(), turnsADay, mostTurnFiles, pullsADay, checksAPull, visitsADay, cpuTime, platformLog)
}
