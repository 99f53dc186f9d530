package main

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/functions/table/awsmodel"
)

// figures is a line of the ledger's TestOnModelledAWS.
type figures struct {
	Writers     int            `json:"writers"`
	Orgs        int            `json:"orgs"`
	SignatureMS int64          `json:"signature_ms"`
	NewTable    bool           `json:"new_table"`
	Records     float64        `json:"records"`
	Failed      int            `json:"failed"`
	Rate        float64        `json:"rate"`
	P99MS       float64        `json:"p99_ms"`
	Usage       awsmodel.Usage `json:"usage"`
}

func (f figures) each(n int) float64 { return float64(n) / f.Records }

func (f figures) dollars() float64 {
	u := f.Usage
	return 1e6 * (f.each(u.WriteUnits)*writeUnitPrice + f.each(u.ReadUnits)*readUnitPrice + f.each(u.Signatures)*signaturePrice)
}

// inVirtualTime runs a test, as only that can have virtual time, and returns the lines of JSON that it prints.
func inVirtualTime[T any](pkg, test string, flags ...string) (all []T) {
	args := append([]string{"test", pkg, "-count=1", "-v", "-run", test}, flags...)
	out, err := exec.CommandContext(context.Background(), "go", args...).CombinedOutput()
	if err != nil {
		panic(fmt.Sprintf("%s: %v\n%s", test, err, out))
	}
	for line := range bytes.Lines(out) {
		var one T
		if json.Unmarshal(line, &one) == nil {
			all = append(all, one)
		}
	}
	return all
}

func modelledAWS(b *bench) {
	modelledRates(b)
	modelledBills(b)
}

func modelledRates(b *bench) {
	all := inVirtualTime[figures]("./functions/ledger", "ModelledAWS", "-model", "15s")
	b.notes = append(b.notes, "\n| Modelled load | Signatures | Write units | Read units | Dollars a million records | The plain loop's |",
		"|---|---|---|---|---|---|")
	for i := 0; i < len(all); i += 2 {
		plain, ours := all[i], all[i+1]
		load, usual := fmt.Sprint(ours.Writers, " writers"), ours.Orgs == 1 && ours.SignatureMS == awsmodel.Signature.Milliseconds()
		switch {
		case ours.Writers == 1:
			load = "1 writer"
		case ours.Orgs > 1:
			load += fmt.Sprint(" over ", ours.Orgs, " orgs")
		case !usual:
			load += fmt.Sprint(", ", ours.SignatureMS, " ms signatures")
		}
		if ours.NewTable {
			load += ", new table"
		} else {
			load += ", grown table"
		}
		ratio, signatures := ours.Rate/plain.Rate, ours.each(ours.Usage.Signatures)
		target, met := "≤ 1.1 signatures", signatures <= 1.1 && ours.Failed == 0
		if usual && ours.Writers <= 128 {
			target, met = "p99 < 1 s, "+target, met && ours.P99MS < 1000
		}
		if least, has := map[int]float64{1: 1, 32: 6, 256: 10}[ours.Writers]; has && usual {
			target, met = fmt.Sprintf("≥ %g, %s", least, target), met && ratio >= least
		}
		row("Modelled AWS, "+load, fmt.Sprintf("%.1f/s, p99 %.0f ms, %.2f signatures", ours.Rate, ours.P99MS, signatures),
			fmt.Sprintf("plain loop %.1f/s, p99 %.0f ms", plain.Rate, plain.P99MS), fmt.Sprintf("%.2f", ratio), target, met)
		b.notes = append(b.notes, fmt.Sprintf("| %s | %.2f | %.1f | %.1f | %.0f | %.0f |",
			load, signatures, ours.each(ours.Usage.WriteUnits), ours.each(ours.Usage.ReadUnits), ours.dollars(), plain.dollars()))
	}
}
