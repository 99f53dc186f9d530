package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/pelletier/go-toml/v2"

	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/shared/canon"
)

type codexConfig struct {
	ManagedOnly bool           `toml:"allow_managed_hooks_only"`
	Features    map[string]any `toml:"features"`
	Hooks       struct {
		State map[string]struct {
			Enabled *bool  `toml:"enabled"`
			Trusted string `toml:"trusted_hash"`
		} `toml:"state"`
	} `toml:"hooks"`
}

func codexObstacles(s *Site) (todo []string, err error) {
	system, userFile := filepath.Dir(s.ManagedFile), filepath.Join(s.Dir, "config.toml")
	requirements := filepath.Join(system, "requirements.toml")
	configs := map[string]codexConfig{}
	decided := false // by a file that outranks the rest
	for _, file := range []string{
		requirements, filepath.Join(system, "managed_config.toml"), filepath.Join(s.WorkDir, ".codex", "config.toml"),
		filepath.Join(s.Top, ".codex", "config.toml"), userFile, filepath.Join(system, "config.toml"),
	} {
		text, err := ReadFile(file)
		if err != nil {
			return nil, err
		}
		var c codexConfig
		if err := toml.Unmarshal(text, &c); err != nil {
			return nil, Unparsed(file, err)
		}
		configs[file] = c
		for _, name := range []string{"hooks", "codex_hooks"} {
			on, set := c.Features[name].(bool)
			if set && !on && !decided {
				todo = append(todo, fmt.Sprintf("Set features.%s to true in %s.", name, file))
			}
			decided = decided || set
		}
	}
	if s.Managed {
		return todo, nil
	}
	if configs[requirements].ManagedOnly {
		return append(todo, managedOnly(requirements)), nil
	}
	block, off := "", false
	for _, e := range s.Entries {
		key, hash := codexIdentity(s, e)
		state := configs[userFile].Hooks.State[key]
		off = off || state.Enabled != nil && !*state.Enabled
		if state.Trusted != hash {
			block += "\n" + codexTrustTable(key, hash)
		}
	}
	if off {
		todo = append(todo, "A hook is switched off. Switch it on under /hooks in Codex.")
	}
	if block != "" {
		todo = append(todo, fmt.Sprintf("Codex skips a hook until you trust it. Do so under /hooks in Codex, "+
			"or run `countersign hook install codex --trust`, which puts this in %s:%s", userFile, block))
	}
	return todo, nil
}

// codexIdentity returns the key under which Codex notes that a user's hook is trusted, and the hash that it notes.
func codexIdentity(s *Site, e Entry) (key, hash string) {
	file := s.UserFile
	if os.Getenv(s.Folder.Variable) != "" { // Codex resolves the variable, and not its default
		file = filepath.Join(fspath.Real(s.Dir), s.Settings.File)
	}
	event := strings.ToLower(regexp.MustCompile(`\B[A-Z]`).ReplaceAllString(e.Event, "_$0"))
	h := e.Handler
	identity := map[string]any{
		"event_name": event,
		"hooks":      []any{map[string]any{"type": h.Type, "command": h.Command, "timeout": h.Timeout, "async": false}},
	}
	if e.Matcher != "" {
		identity["matcher"] = e.Matcher
	}
	text, _ := json.Marshal(identity, json.Deterministic(true)) // it has been written as JSON already
	return fmt.Sprintf("%s:%s:%d:%d", file, event, e.Group, e.Index), canon.Digest(text)
}

func codexTrustTable(key, hash string) string {
	return fmt.Sprintf("[hooks.state.%q]\ntrusted_hash = %q", key, hash)
}

// codexTrust edits config.toml as text, to keep its comments, and then parses it to see that only our hashes have changed.
func codexTrust(s *Site) (file string, before, after []byte, err error) {
	file = filepath.Join(s.Dir, "config.toml")
	before, err = ReadFile(file)
	if err != nil {
		return file, nil, nil, err
	}
	want := map[string]any{}
	if err := toml.Unmarshal(before, &want); err != nil {
		return file, nil, nil, Unparsed(file, err)
	}
	text, newline := string(before), "\n"
	if strings.Contains(text, "\r\n") {
		newline = "\r\n"
	}
	for _, e := range s.Entries {
		key, hash := codexIdentity(s, e)
		state := subtable(subtable(subtable(want, "hooks"), "state"), key)
		old, _ := state["trusted_hash"].(string)
		head, rest, listed := strings.Cut(text, key)
		switch {
		case old == hash:
		case !listed:
			text += strings.ReplaceAll("\n"+codexTrustTable(key, hash)+"\n", "\n", newline)
		case old != "":
			text = head + key + strings.Replace(rest, old, hash, 1)
		default:
			text = head + key + strings.Replace(rest, newline, fmt.Sprintf("%strusted_hash = %q%[1]s", newline, hash), 1)
		}
		state["trusted_hash"] = hash
	}
	got := map[string]any{}
	if toml.Unmarshal([]byte(text), &got) != nil || !reflect.DeepEqual(got, want) {
		return file, nil, nil, fmt.Errorf("can't add to hooks.state as %s has it written; trust the hooks under /hooks in Codex", file)
	}
	return file, before, []byte(text), nil
}

// subtable returns the table of that name, which it makes if need be.
func subtable(parent map[string]any, name string) map[string]any {
	table, ok := parent[name].(map[string]any)
	if !ok {
		table = map[string]any{}
		parent[name] = table
	}
	return table
}
