package main

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"
)

var teams = flag.Bool("teams", false, "sample the teams whose bills `make bench` prints, and print the counts")

// TestATeamsDay counts what a team's work uses. Where there are fewer hosts than engineers, each does the work of several.
func TestATeamsDay(t *testing.T) {
	samples := []teamSample{{Engineers: 50, Hosts: 2, Minutes: 20}}
	if *teams {
		samples = []teamSample{{Engineers: 50, Hosts: 50, Minutes: 240}, {Engineers: 5000, Hosts: 250, Minutes: 4}}
	}
	for _, s := range samples {
		synctest.Test(t, func(t *testing.T) { s.take(t) })
		for _, line := range s.bill() {
			if math.IsNaN(line.dollars) || line.dollars <= 0 {
				t.Errorf("nothing was counted for %+v", line)
			}
		}
		if *teams {
			fmt.Printf("%s\n", must(json.Marshal(s)))
		}
	}
}

func (s *teamSample) take(t *testing.T) {
	team := newTeam(t, s.Hosts)
	st, stored := team.stack, team.stack.storedBytes()
	s.Work = map[string]*tally{turnWork: {}, proofWork: {}, pullWork: {}, visitWork: {}, sweepWork: {}}
	st.startCharging()

	until := time.Now().Add(time.Duration(s.Minutes) * time.Minute)
	meanPause := float64(workDay) / turnsADay * float64(s.Hosts) / float64(s.Engineers)
	var hosts sync.WaitGroup
	for i, e := range team.engineers {
		random := rand.New(rand.NewPCG(1, uint64(i)))
		hosts.Go(func() {
			for turn, due := i, time.Now(); ; turn++ {
				due = due.Add(time.Duration(random.ExpFloat64() * meanPause))
				if due.After(until) {
					return
				}
				time.Sleep(time.Until(due))
				e.turn(st.begin(s.Work[turnWork]))
				e.witness(st.begin(s.Work[proofWork]))
				if turn%(turnsADay/pullsADay) == 0 {
					e.pullRequest(st.begin(s.Work[pullWork]))
				}
				if turn%(turnsADay/visitsADay) == 1 {
					team.visit(st.begin(s.Work[visitWork]))
				}
			}
		})
	}
	st.sweepEachMinute(s.Work[sweepWork], s.Minutes)
	hosts.Wait()
	st.sweepEachMinute(&tally{}, 3) // the last merges settle
	st.sweepEachMinute(&s.IdleSweeps, 5)
	s.StoredBytes, s.TurnBytes, s.Throttled = st.storedBytes()-stored, team.turnBytes(), st.model.Usage().Throttled
	team.wantAllFolded(s.Work[turnWork].Times, s.Work[pullWork].Times)
}

func TestTheBillCountsWhatTheTemplateHas(t *testing.T) {
	template := must(os.ReadFile("../../../template.yaml"))
	for pattern, want := range map[string]int{
		`(?m)^  (\w+):\n    Type: AWS::KMS::Key`: kmsKeys, `(?m)^  (\w+):\n    Type: AWS::CloudWatch::Alarm`: alarms,
		`MetricName: (\w+)\n +MetricValue`: customMetrics,
	} {
		names := map[string]bool{}
		for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(template, -1) {
			names[string(match[1])] = true
		}
		if len(names) != want {
			t.Errorf("the bill has %d of %v", want, names)
		}
	}
}
