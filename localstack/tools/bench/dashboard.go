package main

import (
	"fmt"
	"os"
	"path/filepath"
)

func dashboard(b *bench) {
	const work = "The dashboard's first rows, 100,000 records, empty cache"
	if _, err := os.Stat("localstack/test/browser/node_modules"); err != nil {
		row(work, "not run: `.ci/run browser` installs what it needs", "", "", "", false)
		return
	}
	p := b.serve()
	defer p.stop()
	p.grow(100_000)
	var page, request float64
	must(fmt.Sscan(string(must(b.command("node", must(filepath.Abs("localstack/test/browser/first-rows.js"))).Output())), &page, &request))
	row(work, fmt.Sprintf("%.0fms", page), fmt.Sprintf("the bare request %.0fms", request), "", "≤ 500 ms", page <= 500)
}
