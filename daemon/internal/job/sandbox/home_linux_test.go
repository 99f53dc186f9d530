package sandbox

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"
)

func withCache(s *site) {
	s.Tools.Caches = []string{s.home + "/.cache/tool"}
	s.outside(`mkdir -p ~/.cache/tool/deep; touch ~/.cache/tool/users`)
}

// nextJob gives the site the sandbox of another job in the same repository.
func (s *site) nextJob(name string) {
	o := s.Options
	o.Scratch += name
	box, err := New(o)
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { _ = box.Close() })
	s.box = box
}

func (s *site) endJob() {
	if err := s.box.Close(); err != nil {
		s.Fatal(err)
	}
}

// inCache makes a file in the cache, and requires what the step then finds there.
func (s *site) inCache(step Step, file, want string) {
	s.Helper()
	if got := s.must(s.box.Launcher(step), "cd ~/.cache/tool; touch "+file+"; echo *"); got != want+"\n" {
		s.Errorf("the step that made %s finds %s, want %s", file, got, want)
	}
}

func TestWhoseCachesLast(t *testing.T) {
	s := newSite(t, withCache)
	s.inCache(actor, "agents", "agents deep users")
	s.inCache(Step{Role: Guard, Layer: "1", Reviewed: true}, "reviewed", "deep reviewed users")
	s.inCache(Step{Role: Guard, Layer: "2"}, "guards", "deep guards reviewed users")
	s.endJob()
	s.nextJob("second")
	s.inCache(actor, "more", "agents deep more users")
	s.inCache(Step{Role: Guard, Layer: "1"}, "other", "deep other reviewed users")
	s.inCache(Step{Role: Critic, Layer: "2"}, "critics", "critics deep users")
	if got := s.outside("cd ~/.cache/tool; echo *"); got != "deep users\n" {
		t.Errorf("the user's cache has %s", got)
	}
}

func TestAJobCannotLockTheNextOutOfItsCache(t *testing.T) {
	s := newSite(t, withCache)
	s.inside("chmod 0 ~/.cache/tool")
	s.endJob()
	s.nextJob("second")
	s.inside(`test "$(stat -c %a ~/.cache/tool)" = 700; touch ~/.cache/tool/more`)
}

func TestJobsAtOnceShareNoCache(t *testing.T) {
	s := newSite(t, withCache)
	for i := range agentCaches + 1 {
		name := fmt.Sprint("job", i)
		s.nextJob(name)
		s.inCache(actor, name, "deep "+name+" users")
	}
}

func TestCachesArePrunedUnlessInUse(t *testing.T) {
	s := newSite(t, withCache)
	for _, c := range []struct {
		ended, kept bool
		age         time.Duration
		maxSize     int64
	}{
		{false, true, 2 * maxCacheAge, 0}, {true, true, 0, maxCacheSize}, {true, false, 2 * maxCacheAge, maxCacheSize}, {true, false, 0, 0},
	} {
		s.nextJob("next")
		s.inside("echo x > ~/.cache/tool/agents")
		if c.ended {
			s.endJob()
		}
		err := pruneCaches(s.State+"/repos", time.Now().Add(c.age), c.maxSize)
		if kept := exists(s.Repository + "/caches/agent-0"); err != nil || kept != c.kept {
			t.Errorf("%+v: kept %v, %v", c, kept, err)
		}
		s.endJob()
	}
}

func TestACacheOfASecondGroup(t *testing.T) {
	if groups, _ := os.Getgroups(); os.Getuid() != 0 && !slices.Contains(groups, secondGroup) {
		t.Skip("this user lacks the group")
	}
	s := newSite(t, withCache, func(s *site) { s.outside(fmt.Sprint("chgrp ", secondGroup, " ~/.cache/tool/deep")) })
	s.inside(`cd ~/.cache/tool; mkdir -p deep/a; perl -e 'rename "deep/a", "b" or die'`)
}

func TestAnOpenedFileKeepsOurTokenHidden(t *testing.T) {
	s := newSite(t, func(s *site) { s.Readable = []string{s.home + "/.zshrc"} })
	s.inside(`grep -q hidden-by-countersign ~/.zshrc`)
}

func TestWhatAStepLacks(t *testing.T) {
	s := newSite(t, withCache, func(s *site) {
		s.Readable = []string{s.home + "/link"}
		s.outside(`mkdir ~/opened; touch ~/opened/a $ROOT/loose; ln -s opened ~/link; ln -s opened ~/other`)
	})
	for path, lacks := range map[string]bool{
		s.home + "/.bashrc": true, s.root + "/loose": true, s.home + "/other/a": true, s.State + "/secrets/daemon.key": true,
		s.home + "/link/a": false, s.home + "/.cache/tool/users": false, s.WorkTree + "/notes.md": false, "/etc/passwd": false, s.home: false,
	} {
		_, err := s.run(s.box.Launcher(actor), "test -e "+path)
		if got := s.box.Lacks(actor, path); got != lacks || (err != nil) != lacks {
			t.Errorf("%s: Lacks says %v, and the step %v", path, got, err)
		}
	}
	if s.box.Lacks(actor, s.home+"/missing") || s.box.Lacks(Step{Role: Delivery, Layer: "deliver"}, s.home+"/.bashrc") {
		t.Error("a step lacks what the host lacks too, or the delivery lacks the home")
	}
}

// It runs itself again in a namespace with a /run of its own.
func TestAContainersSecretsAreForTheDelivery(t *testing.T) {
	if os.Getenv("SANDBOX_INNER") == "" {
		newSite(t).outside(`SANDBOX_INNER=1 unshare -Urm $SELF -test.v -test.run AContainersSecrets | grep -e '--- PASS'`)
		return
	}
	s := newSite(t, func(s *site) {
		s.outside(`mount -t tmpfs none /run; mkdir /run/secrets; echo TOPSECRET | tee /run/secrets/db /run/secrets/opened`)
		s.Readable = []string{"/run/secrets/opened"}
	})
	for _, step := range []Step{actor, {Role: Critic, Layer: "1"}, {Role: Guard, Layer: "2"}} {
		s.must(s.box.Launcher(step), `test ! -e /run/secrets/db; grep -q TOPSECRET /run/secrets/opened`)
	}
	s.must(s.box.Launcher(Step{Role: Delivery, Layer: "deliver"}), `grep -q TOPSECRET /run/secrets/db`)
}

func TestAToolchainsSecretsLeaveTheWorkInSight(t *testing.T) {
	s := newSite(t, func(s *site) { s.Tools.Secret = []string{s.GitDirs[0], s.WorkTree + "/real"} })
	s.inside(`git log -1; cat real/rules.md`)
}
