// Package released holds today's programs to what each release stored. Its test opens
// the fixtures in testdata, adds to them, and verifies the whole.
//
// A release's own programs wrote its fixtures, and they are never regenerated or edited:
// users hold the same bytes. When the test fails, mend the programs. A new release adds a
// folder beside the others, by the steps in write_test.go:
//
//	go test ./localstack/test/released -release NAME -programs /folder/with/its/programs
//
// Each release has two sites. In local/ the control plane used its embedded table, and in
// dynamodb/ it used the AWS SDK, against the emulator. Every key and token is a throw-away.
//
//	site.json        when it was written, its address, and the secrets that users would hold
//	data.tar.gz      local/ only: the data folder of countersign-local
//	items.json.gz    dynamodb/ only: the table, as a Scan returns it
//	hosts.tar.gz     the KOLO_HOME of a host with work left undone, and that of a revoked one
//	chain.jsonl, chain.checkpoint, bundle.json, keys.json, hosts.json
//	                 what an auditor saved, before the last jobs
//
// Beside the sites, hooks.tar.gz is a user's home after `hook install`: see hooks_test.go.
//
// The test changes only what ties a copy to its time and place. It puts the server's new
// address in each enrolment, and moves the files' times and the items' expiry on by the
// fixture's age, as if the upgrade came at once. A registry signs absolute paths, so its
// policy files go back to /tmp/countersign-released-*.md. They stay there, since another
// run may be reading them.
package released
