// Command bench times the built programs, each beside a yardstick measured in
// the same run, and prints one table. `make bench` runs it from the checkout.
//
//	bench BIN [GROUP...]
package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
)

type group struct {
	name string
	run  func(*bench)
}

var groups = []group{
	{"verify", verifyChain}, {"append", appendOverHTTP}, {"model", modelledAWS}, {"audit", auditLog},
	{"gate", gateAndHook}, {"run", runOverhead}, {"turn", turnHooks}, {"dashboard", dashboard}, {"network", sandboxNetwork},
	{"runners", verifyRunners}, {"growth", growth}, {"wide", wide}, {"report", reportFromExport},
}

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("usage: bench BIN [GROUP...]")
	}
	chosen := os.Args[2:]
	for _, name := range chosen {
		if !slices.ContainsFunc(groups, func(g group) bool { return g.name == name }) {
			log.Fatalf("there is no group %q; see localstack/tools/bench/main.go", name)
		}
	}
	if os.Getenv(orgsVariable) == "" {
		orgs := must(os.MkdirTemp("", "countersign-bench-orgs"))
		defer func() { _ = os.RemoveAll(orgs) }()
		check(os.Setenv(orgsVariable, orgs))
	}
	fmt.Println("| Work | Ours | Yardstick | Ratio | Target | Met |\n|---|---|---|---|---|---|")
	var notes []string
	for _, g := range groups {
		if len(chosen) == 0 || slices.Contains(chosen, g.name) {
			notes = append(notes, inScratch(must(filepath.Abs(os.Args[1])), g.run)...)
		}
	}
	for _, note := range notes {
		fmt.Println(note)
	}
}
