package main

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"time"

	"github.com/go-json-experiment/json"
)

// A session plays Claude Code in the folder repo.
type session struct {
	*bench
	turns int
	// commits is set if each turn commits its edit, which changes the index and the refs.
	commits bool
}

const transcript = "home/.claude/projects/repo/bench.jsonl"

// turnHooks times what a plain session waits for. Each turn edits one file, and must get its record.
func turnHooks(b *bench) {
	p := b.serve()
	defer p.stop()
	b.files("repo", 20_000, 200)
	b.write("repo/.countersign.json5", fmt.Appendf(nil, "{org: %q}", p.host.OrgID))
	b.write(transcript, nil)
	b.commitFiles()
	s := &session{bench: b}
	s.besideStatus("A turn's two hooks, 20,000 files")

	result := fmt.Appendf(nil, `{"type":"user","message":{"role":"user","content":"%s"}}`+"\n", bytes.Repeat([]byte("x"), 10_000))
	s.append(transcript, bytes.Repeat(result, 10_000))
	b.sh("sync")
	s.besideStatus("The same, with a transcript of 100 MB")

	s.commits = true
	s.besideStatus("The same, and the turn commits")
	s.commits = false

	b.files("repo/new", 2000, 300)
	b.sh(`for file in repo/1?/*; do echo edit >> "$file"; done; sync`)
	s.besideStatus("A turn with 1,000 edited and 2,000 untracked files from before")

	b.register("few", 3, 4<<10)
	s.send("UserPromptSubmit", map[string]any{"prompt": "test it"})
	time.Sleep(3 * time.Second) // the hook trusts no timestamp that is this fresh
	ours, node := medians(15, func() time.Duration {
		call := map[string]any{"tool_name": "Bash", "tool_input": map[string]string{"command": "go test ./... 2>&1 | tee test.log"}}
		return s.call("PreToolUse", call, "hook", "claude")
	}, b.timing("node", "-e", "0"))
	atMost("`hook` as a process, in a recorded turn", ours, "`node -e 0`", node, 0.25)

	b.sh("countersign export > chain")
	b.expect("chain", `"files_touched":["0/0.md"]`, s.turns)
}

func (s *session) besideStatus(work string) {
	ours, status := medians(11, s.turn, s.timing("git", "-C", "repo", "status", "--porcelain"))
	atMost(work, ours, "`git status`", status, 5)
}

func (s *session) turn() time.Duration {
	s.turns++
	took := s.send("UserPromptSubmit", map[string]any{"prompt": fmt.Sprint("edit ", s.turns)})
	s.append("repo/0/0.md", fmt.Appendln(nil, s.turns))
	if s.commits {
		s.sh("git -C repo commit -qam edit; sleep 0.1") // and then the agent answers
	}
	const answer = `{"type":"assistant","message":{"id":"msg_%d","model":"m","stop_reason":"end_turn",` +
		`"usage":{"input_tokens":9,"output_tokens":1}}}` + "\n"
	s.append(transcript, fmt.Appendf(nil, answer, s.turns))
	took += s.send("Stop", nil)
	// The record is made by a detached process, which must not run beside the yardstick.
	s.sh(fmt.Sprintf(`for try in $(seq 100); do sleep 0.3; test "$(countersign export | grep -c files_touched)" = %d && exit; done; exit 1`,
		s.turns))
	return took
}

func (s *session) send(event string, members map[string]any) time.Duration {
	return s.call(event, members, "hook", "record", "claude")
}

func (s *session) call(event string, members map[string]any, args ...string) time.Duration {
	payload := map[string]any{"hook_event_name": event, "session_id": "bench", "cwd": s.path("repo"), "transcript_path": s.path(transcript)}
	maps.Copy(payload, members)
	cmd := s.command("countersign", args...)
	cmd.Dir, cmd.Stdin = s.path("repo"), bytes.NewReader(must(json.Marshal(payload)))
	return timed(cmd)
}

func (s *session) append(name string, text []byte) {
	file := must(os.OpenFile(s.path(name), os.O_WRONLY|os.O_APPEND, 0))
	must(file.Write(text))
	check(file.Close())
}
