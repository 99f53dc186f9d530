package hook

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Each payload, and its calls as tool:subject@cwd.
var translations = [][2]string{
	{`{"cwd":"/w","tool_name":"Write","tool_input":{"file_path":"/a","content":"\ud83d"}}`, "write:/a@/w"},
	{`{"tool_name":"MultiEdit","tool_input":{"file_path":"a","path":"b"}}`, "edit:a@/d edit:b@/d"},
	{`{"tool_name":"NotebookEdit","tool_input":{"notebook_path":"a"}}`, "edit:a@/d"},
	{`{"tool_name":"apply_patch","tool_input":{"command":"P"}}`, "apply_patch:P@/d"},
	{`{"tool_name":"Edit","tool_input":"P"}`, "apply_patch:P@/d"},
	{`{"cwd":"/w","tool_name":"run_shell_command","tool_input":{"command":"ls","dir_path":"l/.."}}`, "exec:ls@/w/l/.."},
	{`{"tool_name":"shell","tool_input":{"command":["sh","-c","a'b"],"workdir":"/x"}}`, `exec:'sh' '-c' 'a'\''b'@/x`},
	{`{"tool_name":"shell","tool_input":{"command":["sed","-i","-e","","a",7]}}`, `exec:'sed' '-i' '-e' '' 'a' '7'@/d`},
	{`{"tool_name":"Grep","tool_input":{"pattern":"x"}}`, "read:/d@/d"},
	{`{"tool_name":"read_many_files","tool_input":{"include":["/s/*.key","b"]}}`, "read:/s/@/d read:b@/d"},
	{`{"toolName":"create","toolArgs":"{\"path\":\"a\"}"}`, "write:a@/d"},
	{`{"toolName":"str_replace_editor","toolArgs":{"command":"view","path":"a"}}`, "read:a@/d"},
	{`{"hook_event_name":"beforeShellExecution","command":"ls","workspace_roots":["/r"]}`, "exec:ls@/r"},
	{`{"tool_name":"Delete","tool_input":{"path":"a"}}`, "exec:rm -r -- 'a'@/d"},
	{`{"tool_name":"mcp__fs__move_file","tool_input":{"source":"a","destination":"b"}}`, "write:b@/d exec:rm -r -- 'a'@/d"},
	{`{"tool_name":"mcp__fs__copyFile","tool_input":{"sourcePath":"a","to":"b"}}`, "read:a@/d write:b@/d"},
	{`{"tool_name":"mcp__fs__edit","tool_input":{"edits":[{"filePath":"a","file_text":"b"}]}}`, "write:a@/d"},
	{`{"tool_name":"mcp__edit__show","tool_input":{"paths":["a"]}}`, "read:a@/d"},
	{`{"tool_name":"mcp__gh__update_file","tool_input":{"owner":"o","repo":"r","path":"a"}}`, ""},
	{`{"tool_name":"mcp__gh__download_asset","tool_input":{"owner":"o","repo":"r","path":"a"}}`, "write:a@/d"},
	{`{"tool_name":"mcp__gh__run","tool_input":{"owner":"o","repo":"r","command":"a"}}`, "exec:a@/d"},
	{`{"tool_name":"mcp_edit_read_file","tool_input":{"path":"a"}}`, "read:a@/d"},
	{`{"tool_name":"mcp_fs_write_file","tool_input":{"path":"a"}}`, "write:a@/d"},
	{`{"tool_name":"mcp_my_edit_show","mcp_context":{"server_name":"my_edit","tool_name":"show"},"tool_input":{"path":"a"}}`, "read:a@/d"},
	{`{"tool_name":"mcp_long...cut","mcp_context":{"tool_name":"write_file"},"tool_input":{"path":"a"}}`, "write:a@/d"},
	{`{"hook_event_name":"PreSkillShellCommand","tool_name":"Bash","tool_input":{"command":"ls"}}`, "exec:ls@/d"},
	{`{"tool_name":"TodoWrite","tool_input":{"todos":[{"content":"a"}]}}`, ""},
	{`{"tool_name":"Write","tool_input":{"file_path":7}}`, "error"},
	{`{"tool_name":"Write","tool_input":{"file_path":"a","file_path":"b"}}`, "error"},
	{`{"tool_name":"Bash","tool_input":[]}`, "error"},
	{`null`, "error"},
	{``, "error"},
}

func TestTranslate(t *testing.T) {
	for _, c := range translations {
		var got []string
		r, err := translate("claude", []byte(c[0]), "/d")
		if err != nil {
			got = []string{"error"}
		}
		for _, call := range r.Calls {
			got = append(got, fmt.Sprintf("%s:%s@%s", call.Tool, call.Path+call.Input+call.Command, call.Cwd))
		}
		if strings.Join(got, " ") != c[1] {
			t.Errorf("%s\ngot %q (%v), want %s", c[0], got, err, c[1])
		}
	}
}

func TestGenericToolsAreJudgedAsThemselves(t *testing.T) {
	for _, tool := range genericTools {
		r, err := translate(Generic, fmt.Appendf(nil, `{"tool":%q,"params":{"path":"a","command":"b"}}`, tool), "/d")
		if err != nil || len(r.Calls) != 1 || r.Calls[0].Tool != tool {
			t.Errorf("%s: %+v, %v", tool, r.Calls, err)
		}
	}
}

func FuzzPayload(f *testing.F) {
	for _, c := range translations {
		f.Add([]byte(c[0]), false)
	}
	f.Add([]byte(`{"tool":"exec","params":{"command":"ls"},"cwd":"x"}`), true)
	f.Fuzz(func(t *testing.T, text []byte, generic bool) {
		r, err := translate(map[bool]string{false: "claude", true: Generic}[generic], text, "/d")
		if err == nil && generic && len(r.Calls) == 0 {
			t.Fatal("a generic call would pass unjudged")
		}
		for _, c := range r.Calls {
			if !slices.Contains(genericTools, c.Tool) || !filepath.IsAbs(c.Cwd) || c.Path+c.Input+c.Command == "" {
				t.Fatalf("the policy can't judge %+v", c)
			}
		}
	})
}
