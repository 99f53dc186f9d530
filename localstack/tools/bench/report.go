package main

// reportFromExport runs each command once, and takes both its time and its memory.
func reportFromExport(b *bench) {
	chain, keys := b.sampleExport(1_000_000)
	timed(b.command("wc", "-l", chain)) // so that neither waits for the disk
	verify := timeOf(func() {
		b.peakMemory("`verify`, 1,000,000 records, peak memory", 64, nil, "verify", chain, "--keys", keys,
			"--accept-doubt", "2000000") // the sample has a stolen laptop
	})()
	report := timeOf(func() {
		b.peakMemory("`report` of them, peak memory", 256, nil, "report", "--since", "400d", "--format", "csv", "--from", chain, "--keys", keys)
	})()
	atMost("`report` of them, a year's changes", report, "`verify`", verify, 1.5)
}
