package sandbox

import (
	"cmp"
	"crypto/ed25519"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
)

func TestPushOverSSH(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	// When root runs this as another user, it provides a settings file of its own.
	include := cmp.Or(os.Getenv("ROOTS_FILE"), "/nonexistent")
	push := fmt.Sprintf(`echo 'Include %s' > ~/config
		GIT_SSH_COMMAND='ssh -F ~/config -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null' git push ssh://%s/remote main`,
		include, listener.Addr())

	listed := func(s *site) { s.Hosts, s.Readable = []string{listener.Addr().String()}, []string{include} }
	s := newSite(t, listed)
	s.needs("ssh -V && id -un")
	if os.Getenv("ROOTS_FILE") != "" {
		if out, _ := s.run(s.box.Launcher(actor), push); !strings.Contains(out, "Bad owner") {
			t.Errorf("with root's file as it is, ssh should refuse it:\n%s", out)
		}
	}
	sshIncludes = append(sshIncludes, include)
	s = newSite(t, listed)
	s.outside(`git init -q --bare $ROOT/remote`)
	go receivePack(listener, s.root+"/remote")
	s.inside(push)
	s.outside(`test "$(git -C $ROOT/remote rev-parse main)" = "$(git rev-parse main)"`)
}

// receivePack serves one push. Any failure shows as the push's.
func receivePack(listener net.Listener, repository string) {
	conn, err := listener.Accept()
	if err != nil {
		return
	}
	config := &ssh.ServerConfig{NoClientAuth: true}
	key, _ := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	config.AddHostKey(key)
	_, channels, global, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(global)
	session, requests, _ := (<-channels).Accept()
	defer session.Close()
	for request := range requests {
		_ = request.Reply(true, nil)
		if request.Type == "exec" {
			git := exec.Command("git", "receive-pack", repository)
			in, _ := git.StdinPipe()
			git.Stdout = session
			go func() { _, _ = io.Copy(in, session) }()
			if git.Run() == nil {
				_, _ = session.SendRequest("exit-status", false, make([]byte, 4))
			}
			return
		}
	}
}
