package released

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// trust is how an auditor verifies: by the keys that were saved with the release.
const trust = ` --org ` + org + ` --keys "$SAVED/keys.json"`

func TestReleases(t *testing.T) {
	testdata, err := filepath.Abs("testdata")
	check(t, err)
	if *newRelease != "" {
		writeRelease(t, filepath.Join(testdata, *newRelease), *newPrograms)
	}
	sites, err := filepath.Glob("testdata/*/*/site.json")
	if err != nil || len(sites) == 0 {
		t.Fatalf("found no fixtures: %v", err)
	}
	for _, file := range sites {
		name := strings.TrimPrefix(filepath.Dir(file), "testdata/")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := readSite(t, filepath.Join(testdata, name))
			t.Run("offline", func(t *testing.T) { testOffline(t, s) })
			t.Run("upgrade", func(t *testing.T) { testUpgrade(t, s) })
			if s.KMS != nil {
				t.Run("lost record", func(t *testing.T) { testLostRecord(t, s) })
			}
		})
	}
}

// testOffline opens what needs no control plane.
func testOffline(t *testing.T, s *site) {
	u := newUpgrade(t, s)
	u.startDown()
	u.nobody.ok(`countersign verify "$SAVED/bundle.json" --hosts "$SAVED/hosts.json"` + trust)
	u.nobody.ok(`countersign verify "$SAVED/chain.jsonl" --checkpoint "$SAVED/chain.checkpoint" --hosts "$SAVED/hosts.json"` + trust)
	u.nobody.exits(1, `sed '$d' "$SAVED/chain.jsonl" | countersign verify - --checkpoint "$SAVED/chain.checkpoint"`+trust)
	u.host.ok(`countersign verify "$SAVED/bundle.json" --org ` + org) // by the pinned keys
	u.host.ok("countersign audit verify")

	u.host.exits(2, "countersign sync --save-checkpoint held.checkpoint")
	if held := u.host.ok("cat held.checkpoint"); held+"\n" != read(t, s.file("chain.checkpoint")) {
		t.Errorf("the host holds another checkpoint than the release left it:\n%s", held)
	}
}

// testLostRecord shows that the host still demands what was acknowledged before the upgrade.
func testLostRecord(t *testing.T, s *site) {
	u := newUpgrade(t, s)
	u.startOnDynamoDB(slices.DeleteFunc(readItems(t, s.file("items.json.gz")), func(i item) bool {
		return strings.Contains(*i["pk"].S+*i["sk"].S, "ver_unsealed")
	}))
	u.host.exits(1, "countersign sync", "missing-record", "ver_unsealed")
}

func testUpgrade(t *testing.T, s *site) {
	u := newUpgrade(t, s)
	jobs := []string{
		"of-revoked-host", "run-pass", "run-fail", "attest-pass", "attest-fail",
		"unproven", "unanswered", "spooled", "abandoned", "today",
	}
	if s.KMS == nil {
		u.startLocal()
	} else {
		u.startOnDynamoDB(readItems(t, s.file("items.json.gz")))
		u.reader.await("countersign show unsealed") // the sweep seals it
		jobs = append(jobs, "unsealed", "late")
	}
	u.checkMigration()
	u.checkViews()
	u.finishWork()
	u.readOldJobs()
	u.checkAccess()
	u.runNewJob()
	u.extendRegistry()
	if s.KMS != nil {
		u.linkWaitingMerge()
	}
	u.verifyChain(jobs)
	u.refuseTakenKey()
	u.wantEveryHostEnrolled()
}

// finishWork has the host send what the release had signed, which must be sealed under those same signatures.
func (u *upgrade) finishWork() {
	anchor := decode[map[string]any](u.t, read(u.t, u.hostFile("anchor/state.json")))["pending"].(string)
	signed := []string{
		string(decode[[]byte](u.t, `"`+anchor+`"`)),
		read(u.t, u.hostFile("spool/unanswered.json")),
		read(u.t, u.hostFile("spool/spooled.json")),
		read(u.t, u.hostFile("running/abandoned/attestation.json")),
	}
	u.host.ok("countersign integrity status")
	report := u.host.ok("countersign sync --json", `"delivered":3`, `"state":"ok"`)
	// Under a clock that is behind the fixture's, new anchors are listed below the old, and the host finds them only later.
	if u.age() > 0 && !strings.Contains(report, `"waiting":0`) {
		u.t.Errorf("some records are left unproven: %s", report)
	}
	chain := u.reader.ok("countersign export")
	for _, text := range signed {
		want := decode[sealed](u.t, text)
		if n := strings.Count(chain, want.ExecSignature.Sig); n != 1 {
			u.t.Errorf("the chain has the release's signature of %s %d times", want.RecordID, n)
		}
	}
	u.host.ok("countersign sync --json", `"delivered":0`, `"state":"ok"`, `"proven":0`)
	if u.reader.ok("countersign export") != chain {
		u.t.Error("a second sync added to the chain")
	}
	u.host.ok("countersign audit verify --anchored")
}

func (u *upgrade) readOldJobs() {
	u.host.ok("countersign show run-pass --output", "the agent spoke", "the guard spoke")
	u.host.ok("countersign show spooled --output", "the agent waited")
	u.host.ok("countersign show abandoned --json", `"interrupted"`)
	for _, name := range []string{"run-pass", mergedPR, u.MergeCommit} {
		u.reader.ok("countersign show "+name+trust, "run-pass", "this job was merged", "gh:reviewer", "gh:maintainer")
	}
	u.reader.ok("countersign jobs --repo "+repo+trust, "run-pass", "run-fail")
	u.host.ok("countersign sync run-pass") // a replay, which verifyChain would find if it added a record
}

func (u *upgrade) checkAccess() {
	u.admin.ok("countersign org token list", "reports", "leaked")
	u.admin.ok("countersign org invite list", "managed", "byoc")
	u.admin.ok("countersign org hosts list", "builder", "revoked")
	u.reader.exits(2, "countersign org token list", "admin")
	u.withToken(u.RevokedToken).exits(2, "countersign export", "revoked")
	u.onHost("revoked").exits(2, attest("after-revocation"), "was revoked")

	gateway, stop := u.host.serve("countersign serve --listen 127.0.0.1:0")
	defer stop()
	if status := rpc(u.t, gateway, u.DeviceToken, "integrity.status", "{}"); status["integrity"] != "ok" {
		u.t.Errorf("the paired device is told %v", status)
	}
}

func (u *upgrade) runNewJob() {
	const pr = "https://" + repo + "/pull/3"
	sh := u.host.inNewRepo()
	sh.ok(`countersign run --job-id today --task 'Lower the price' --guard 'grep 4 price' --sandbox none \
		--deliver 'git commit -qam Lower && echo ` + pr + `' -- sh -c 'echo 4 >price'`)
	record := sh.ok("countersign show today --json", `"integrity":"ok"`)
	if strings.Contains(record, "Lower the price") {
		u.t.Error("the record holds the task, though config.json5 asks for its digest")
	}
	check(u.t, u.webhook(u.url).Merge(u.t.Context(), pr, "maintainer", sh.ok("git rev-parse HEAD"), strings.Repeat("c", 40)))
	sh.ok("countersign show today", "this job was merged")
}

func (u *upgrade) extendRegistry() {
	u.host.ok("echo Be brief. >new.md && countersign integrity update new.md && countersign integrity status")
	u.host.exits(3, "echo Be long. >new.md && countersign integrity status", "new.md")
	u.host.ok("countersign integrity update --remove new.md")
	for path := range u.Policy {
		u.host.ok("countersign show today --json", path)
	}
}

// linkWaitingMerge enrols a host with an old invite, for the job that an old merge waits for.
func (u *upgrade) linkWaitingMerge() {
	host := u.onHost("new").with("KIWI_API_URL=" + u.url)
	host.exits(2, "countersign enroll "+u.UsedInvite, "used")
	host.exits(2, "countersign enroll "+u.RevokedInvite, "revoked")
	host.ok("countersign enroll " + u.Invite)
	host.ok(attest("late", `"delivery": {"pr_url": "`+waitingPR+`"}`))
	u.reader.await("countersign show late | grep gh:maintainer")
	u.reader.ok("countersign show late"+trust, "gh:reviewer")
}

// verifyChain demands the old chain, byte for byte, and after it a sound one with each of jobs once.
func (u *upgrade) verifyChain(jobs []string) {
	u.host.ok("countersign sync && countersign audit verify --anchored")
	u.host.with("KIWI_TOKEN=" + u.ReadToken).ok(`countersign audit verify --anchored --checkpoint "$SAVED/chain.checkpoint"`)
	u.admin.ok("countersign org hosts list --keys >hosts.json")
	chain := u.reader.ok("countersign export --save-checkpoint today.checkpoint >chain.jsonl && cat chain.jsonl")
	if !strings.HasPrefix(chain, read(u.t, u.file("chain.jsonl"))) {
		u.t.Error("today's export doesn't start with the release's")
	}
	for _, checkpoint := range []string{"today.checkpoint", `"$SAVED/chain.checkpoint"`} {
		u.nobody.ok("countersign verify chain.jsonl --hosts hosts.json --checkpoint " + checkpoint + trust)
	}
	u.reader.ok("countersign bundle run-pass | countersign verify -" + trust)

	var found, merged []string
	for _, r := range chainOf(u.reader) {
		switch r.Ver {
		case "kiwi.ver/v1":
			found = append(found, r.JobID)
		case "kiwi.ver/merge/v1":
			merged = append(merged, r.JobID)
		}
	}
	slices.Sort(found)
	slices.Sort(jobs)
	if !slices.Equal(found, jobs) {
		u.t.Errorf("the chain holds the jobs %v, want %v", found, jobs)
	}
	want := []string{"run-pass", "today"}
	if u.KMS != nil {
		want = append(want, "late")
	}
	if !slices.Equal(merged, want) {
		u.t.Errorf("the chain links merges to %v, want %v", merged, want)
	}
}

// refuseTakenKey asks from a new host, so that only the table can know the key.
func (u *upgrade) refuseTakenKey() {
	host := u.onHost("other").with("KIWI_API_URL=" + u.url)
	host.ok("countersign enroll " + u.admin.ok("countersign org invite"))
	host.exits(1, attest("second", `"intent": {"idempotency_key": "key-1"}`), "attest-pass")
}

// sealed is the little of a record that these tests read.
type sealed struct {
	Ver       string `json:"ver"`
	RecordID  string `json:"record_id"`
	JobID     string `json:"job_id"`
	Execution struct {
		DaemonID string `json:"daemon_id"`
	} `json:"execution"`
	ExecSignature struct {
		Sig string `json:"sig"`
	} `json:"exec_signature"`
}

func chainOf(reader shell) (chain []sealed) {
	for line := range strings.Lines(reader.ok("countersign export")) {
		chain = append(chain, decode[sealed](reader.t, line))
	}
	return chain
}
