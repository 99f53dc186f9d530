package sandbox

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// setUpNetwork readies a step's own network namespace, once its mounts are made.
func setUpNetwork(p networkPlan) error {
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("raising the loopback interface: %w", err)
	}
	if !p.Listed {
		return nil
	}
	for path, text := range p.Files {
		if err := replaceFile(path, text); err != nil {
			return fmt.Errorf("mounting %q: %w", path, err)
		}
	}
	if err := makeListeners(); err != nil {
		return err
	}
	go makeListeners() //nolint:errcheck // it fails only once the daemon has gone
	return nil
}

func replaceFile(path, text string) error {
	path, err := filepath.EvalSymlinks(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	mount, err := ownCopy(path, func([]byte) []byte { return []byte(text) })
	if err != nil {
		return err
	}
	return attach(mount, path)
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

// addAddress gives the loopback interface a listed address, so that a program finds our listener where it expects the server.
func addAddress(addr netip.Addr) error {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	const loopbackIndex = 1
	request := struct {
		unix.NlMsghdr
		unix.IfAddrmsg
		unix.RtAttr
	}{
		unix.NlMsghdr{Type: unix.RTM_NEWADDR, Flags: unix.NLM_F_REQUEST | unix.NLM_F_CREATE | unix.NLM_F_REPLACE},
		unix.IfAddrmsg{Family: unix.AF_INET6, Prefixlen: 128, Flags: unix.IFA_F_NODAD, Index: loopbackIndex},
		unix.RtAttr{Len: unix.SizeofRtAttr + 16, Type: unix.IFA_LOCAL},
	}
	if addr.Is4() {
		request.Family, request.Prefixlen, request.RtAttr.Len = unix.AF_INET, 32, unix.SizeofRtAttr+4
	}
	request.NlMsghdr.Len = unix.SizeofNlMsghdr + unix.SizeofIfAddrmsg + uint32(request.RtAttr.Len)
	message, err := binary.Append(nil, binary.NativeEndian, request)
	if err != nil {
		return err
	}
	return unix.Sendto(fd, append(message, addr.AsSlice()...), 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK})
}
