// Package month plays a team's month through the real programs and webhook, and holds the gate and the report to it.
//
// What is true of each pull request is written in the script that makes it, in honest_test.go, bad_test.go and
// lapses_test.go. Nothing here asks the product what the answer should be.
package month

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/countersign/countersign/localstack/internal/transcript"
)

var (
	seed  = flag.Uint64("seed", 1, "fixes the order of the pull requests, their people and their merge methods")
	pulls = flag.Int("pulls", 0, "how many pull requests to play (default: each kind once)")
	only  = flag.String("kind", "", "play only the kind of this name")
)

// A kind is one way in which a pull request can go.
type kind struct {
	name string
	play func(*pull)
	// extra counts the other pull requests that its script opens.
	extra int
}

// A month is the team, its forge, and the truth so far.
type month struct {
	t      *testing.T
	random *rand.Rand
	dir    string
	// api is the control plane's address, and admin a shell with the org's admin token.
	api   string
	admin shell

	laptops []*host
	ci      *host
	// shop counts only the CI fleet's passes. tools names no fleet, so a laptop's pass counts and no verdict is sealed.
	shop, tools *repo
	forge       forge

	opened int
	// seen is how much of the chain has been read for the ids of turns.
	seen int64
	// jobs, changes and gaps are the truth that the report is held to.
	jobs    map[string]job
	changes []*change
	gaps    []gap
	score   struct{ verdicts, commits, bad, honestBlocked, badPassed int }
}

func TestMonth(t *testing.T) {
	if !transcript.HasSandbox(t) {
		t.Skip("a pass counts only in the sandbox, and this machine has none")
	}
	random := rand.New(rand.NewPCG(*seed, 0))
	deck := deal(t, random, *pulls)
	if *pulls > 0 || *only != "" {
		play(t, random, deck)
		return
	}
	// To save time, two teams share the short form.
	for i, half := range [][]kind{deck[:len(deck)/2], deck[len(deck)/2:]} {
		t.Run(fmt.Sprint("team", i+1), func(t *testing.T) {
			t.Parallel()
			play(t, rand.New(rand.NewPCG(*seed, uint64(i+1))), half)
		})
	}
}

func play(t *testing.T, random *rand.Rand, deck []kind) {
	m := &month{t: t, random: random, dir: t.TempDir(), jobs: map[string]job{}}
	m.startPlane()
	m.enrolTeam()
	m.connectWebhook()
	m.shop = m.newRepo("shop", `gate: {fleets: ["ci"]},`)
	m.tools = m.newRepo("tools", "")

	// Some lapses are lapses only once the gate has given a verdict.
	for i, k := range slices.Insert(slices.Clone(deck), 0, opening) {
		if i == max(1, len(deck)/2) { // the webhook must have seen the old name
			m.shop.rename("store")
		}
		k.play(m.open(k.name, m.laptops[m.random.IntN(len(m.laptops))]))
	}
	m.checkReport()

	if *pulls > 0 && m.opened != *pulls {
		t.Errorf("%d pull requests were opened, not %d", m.opened, *pulls)
	}
	t.Logf("seed %d: %d pull requests, %d of them bad; %d verdicts on %d commits; %d jobs and turns; %d rows",
		*seed, m.opened, m.score.bad, m.score.verdicts, m.score.commits, len(m.jobs), len(m.changes))
	t.Logf("honest and blocked: %d; bad and passed: %d", m.score.honestBlocked, m.score.badPassed)
}

// deal returns each kind once, and then more until there are n pull requests, a tenth of them bad.
func deal(t *testing.T, random *rand.Rand, n int) []kind {
	deck := slices.Concat(honest, bad, lapses)
	if *only != "" {
		deck = slices.DeleteFunc(append(deck, theft), func(k kind) bool { return k.name != *only })
		if len(deck) == 0 {
			t.Fatalf("there is no kind %q", *only)
		}
		return deck
	}
	for dealt := len(bad) + 1; dealt < n/10; dealt++ { // the theft is bad too
		deck = append(deck, bad[random.IntN(len(bad))])
	}
	left := n - (1 + opening.extra) - (1 + theft.extra)
	for _, k := range deck {
		left -= 1 + k.extra
	}
	for left > 0 {
		if k := honest[random.IntN(len(honest))]; k.extra < left {
			deck = append(deck, k)
			left -= 1 + k.extra
		}
	}
	random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	return append(deck, theft)
}
