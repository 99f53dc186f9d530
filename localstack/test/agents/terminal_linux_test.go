package agents

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A terminal is a tmux of its own, which draws what an agent writes, so that the test reads what a person would.
type terminal struct {
	*host
	socket, status string
}

// await polls for a condition. show says how things stand if it never holds.
func (h *host) await(what string, show func() string, holds func() bool) {
	h.Helper()
	for end := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(end) {
			h.Fatalf("waited in vain for %s\n%s", what, show())
		}
	}
}

func (h *host) openTerminal(command ...string) *terminal {
	dir, err := os.MkdirTemp("", "tmux") // a socket's path must be short
	check(h.T, err)
	t := &terminal{h, filepath.Join(dir, "socket"), filepath.Join(dir, "status")}
	h.Cleanup(func() {
		t.close()
		check(h.T, os.RemoveAll(dir))
	})
	const script = `env "$@"; echo $? >"$0"; exec cat`
	t.tmux(slices.Concat([]string{"new-session", "-d", "-x", "160", "-y", "50", "sh", "-c", script, t.status}, command)...)
	t.tmux("set", "-g", "escape-time", "0")
	return t
}

func (t *terminal) tmux(args ...string) string {
	t.Helper()
	return t.run(0, append([]string{"LANG=C.UTF-8", "tmux", "-f", os.DevNull, "-S", t.socket}, args...)...)
}

// screen leaves out what an agent drew before it started itself again.
func (t *terminal) screen() string {
	parts := strings.Split(t.tmux("capture-pane", "-p"), "is restarting")
	return parts[len(parts)-1]
}

func (t *terminal) shows(pattern string) bool {
	return regexp.MustCompile(pattern).MatchString(t.screen())
}

func (t *terminal) see(pattern string) {
	t.Helper()
	t.await(pattern, t.screen, func() bool { return t.shows(pattern) })
}

// pressUntil presses a key, and again now and then, since agents ignore one that comes just after a redraw or other keys.
func (t *terminal) pressUntil(key string, holds func() bool) {
	t.Helper()
	var last time.Time
	pause := time.Second / 2
	t.await("an effect of "+key, t.screen, func() bool {
		if holds() {
			return true
		}
		if time.Since(last) > pause {
			t.tmux("send-keys", key)
			last, pause = time.Now(), pause*2
		}
		return false
	})
}

// enter types a line, and sends it.
func (t *terminal) enter(line string, taken func() bool) {
	t.Helper()
	before := strings.Count(t.screen(), line)
	t.tmux("send-keys", "-l", line)
	t.await("the echo of "+line, t.screen, func() bool { return strings.Count(t.screen(), line) > before })
	t.pressUntil("Enter", taken)
}

// choose picks the line of a menu that matches a pattern.
func (t *terminal) choose(pattern string) {
	t.Helper()
	marked, wanted := regexp.MustCompile(`(?m)^[ │]*[❯›●].*$`), regexp.MustCompile(pattern)
	chosen := func() string {
		lines := append([]string{""}, marked.FindAllString(t.screen(), -1)...)
		return lines[len(lines)-1]
	}
	t.see(pattern)
	for range 20 {
		before := t.settled(chosen)
		if wanted.MatchString(before) {
			t.pressUntil("Enter", func() bool { return !wanted.MatchString(chosen()) })
			return
		}
		t.pressUntil("Down", func() bool { return chosen() != before })
	}
	t.Fatalf("can't choose %s\n%s", pattern, t.screen())
}

// settled returns what read gives once that has stayed the same for a while. A new menu takes back a key that came too early.
func (t *terminal) settled(read func() string) (text string) {
	t.Helper()
	polls := 0
	t.await("a menu to settle", t.screen, func() bool {
		polls++
		if now := read(); now != text {
			text, polls = now, 0
		}
		return polls > 7
	})
	return text
}

func (t *terminal) ended() bool { return t.read(t.status) != "" }

// close hangs up, if that wasn't done before.
func (t *terminal) close() { t.run(0, "sh", "-c", `tmux -S "$0" kill-server || true`, t.socket) }

// running returns the commands of the processes that have the host's home, by their ids.
func (h *host) running() map[int]string {
	found := map[int]string{}
	entries, err := os.ReadDir("/proc")
	check(h.T, err)
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err == nil && strings.Contains("\x00"+h.read(fmt.Sprintf("/proc/%d/environ", pid)), "\x00HOME="+h.home+"\x00") {
			found[pid] = h.read(fmt.Sprintf("/proc/%d/cmdline", pid))
		}
	}
	return found
}

func (h *host) awaitQuiet() {
	h.Helper()
	h.await("all processes to end", func() string { return fmt.Sprintf("%#v", h.running()) }, func() bool { return len(h.running()) == 0 })
}
