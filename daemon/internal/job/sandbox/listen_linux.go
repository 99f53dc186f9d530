package sandbox

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/countersign/countersign/daemon/internal/job/sandbox/network"
)

// A socket belongs to the network namespace in which it was made, whoever holds it. So the daemon
// asks PID 1 for each listener, as "tcp ADDRESS" or "udp ADDRESS", and gets a descriptor or an error's text.
const (
	// listenersFD is PID 1's end of that conversation.
	listenersFD = 4
	// proceed tells PID 1 that the command may start.
	proceed = "proceed"
)

// A namespace is the daemon's end.
type namespace struct {
	conn    *net.UnixConn
	mu      sync.Mutex
	answers chan listenerAnswer
	ended   chan struct{} // both are closed when PID 1 has ended
}

type listenerAnswer struct {
	socket *os.File
	err    error
}

// newNamespace also returns PID 1's end.
func newNamespace() (*namespace, *os.File, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "listeners"), os.NewFile(uintptr(pair[1]), "listeners")
	defer ours.Close()
	conn, err := net.FileConn(ours)
	unixConn, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	n := &namespace{conn: unixConn, answers: make(chan listenerAnswer, 1), ended: make(chan struct{})}
	go n.readAnswers()
	return n, theirs, nil
}

// serve gives a step its network for as long as its PID 1 lives, and lets the command start.
func (n *namespace) serve(way *network.Step) error {
	end, err := way.Serve(n)
	if err != nil {
		_ = n.conn.Close()
		return err
	}
	go func() {
		<-n.ended
		end()
	}()
	_, _ = n.conn.Write([]byte(proceed)) // if it has died, its answer to the plan says so
	return nil
}

func (n *namespace) readAnswers() {
	defer close(n.ended)
	defer close(n.answers)
	defer n.conn.Close()
	text, control := make([]byte, 512), make([]byte, unix.CmsgSpace(4))
	for {
		size, controlSize, _, _, err := n.conn.ReadMsgUnix(text, control)
		if err != nil || size == 0 {
			return
		}
		answer := listenerAnswer{err: errors.New(string(text[:size]))}
		if messages, _ := unix.ParseSocketControlMessage(control[:controlSize]); len(messages) == 1 {
			if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) == 1 {
				answer = listenerAnswer{socket: os.NewFile(uintptr(fds[0]), "listener")}
			}
		}
		n.answers <- answer
	}
}

func ask[T any](n *namespace, protocol string, at netip.AddrPort, adopt func(*os.File) (T, error)) (none T, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, err := n.conn.Write([]byte(protocol + " " + at.String())); err != nil {
		return none, net.ErrClosed
	}
	answer, alive := <-n.answers
	if !alive {
		return none, net.ErrClosed
	} else if answer.err != nil {
		return none, fmt.Errorf("listening on %s: %w", at, answer.err)
	}
	defer answer.socket.Close()
	return adopt(answer.socket)
}

func (n *namespace) ListenTCP(at netip.AddrPort) (net.Listener, error) {
	return ask(n, "tcp", at, net.FileListener)
}

func (n *namespace) ListenUDP(at netip.AddrPort) (net.PacketConn, error) {
	return ask(n, "udp", at, net.FilePacketConn)
}

// makeListeners is PID 1's side. It returns when it is told to proceed.
func makeListeners() error {
	text := make([]byte, 128)
	for {
		size, err := unix.Read(listenersFD, text)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil || size == 0:
			return errors.New("the daemon set up no network")
		case string(text[:size]) == proceed:
			return nil
		}
		protocol, address, _ := strings.Cut(string(text[:size]), " ")
		fd, err := listenInside(protocol, address)
		if err != nil {
			err = unix.Sendmsg(listenersFD, []byte(err.Error()), nil, nil, unix.MSG_NOSIGNAL)
		} else {
			err = unix.Sendmsg(listenersFD, []byte("no descriptor came"), unix.UnixRights(fd), nil, unix.MSG_NOSIGNAL)
			_ = unix.Close(fd)
		}
		if err != nil {
			return err
		}
	}
}

func listenInside(protocol, address string) (int, error) {
	at, err := netip.ParseAddrPort(address)
	if err != nil {
		return 0, err
	}
	if !at.Addr().IsLoopback() {
		if err := addAddress(at.Addr()); err != nil {
			return 0, err
		}
	}
	family, place := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Addr: at.Addr().As16(), Port: int(at.Port())})
	if at.Addr().Is4() {
		family, place = unix.AF_INET, &unix.SockaddrInet4{Addr: at.Addr().As4(), Port: int(at.Port())}
	}
	style := map[string]int{"tcp": unix.SOCK_STREAM, "udp": unix.SOCK_DGRAM}[protocol]
	fd, err := unix.Socket(family, style|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	// The first lets it bind where the step's own server has just been, and the second before a new IPv6 address is ready.
	err = errors.Join(unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1),
		unix.SetsockoptInt(fd, unix.SOL_IP, unix.IP_FREEBIND, 1))
	if err == nil {
		err = unix.Bind(fd, place)
	}
	if err == nil && style == unix.SOCK_STREAM {
		err = unix.Listen(fd, unix.SOMAXCONN)
	}
	if err != nil {
		return 0, errors.Join(err, unix.Close(fd))
	}
	return fd, nil
}
