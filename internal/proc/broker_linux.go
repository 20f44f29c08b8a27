package proc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"unsafe"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// tcpListening is the state of a listening socket in /proc/net/tcp.
const tcpListening = 10

// broker answers the connect calls of a tree that shares the machine's network, so that a project's tests can reach the
// servers that they start. Landlock denies those ports, and the supervisor, which is outside it, connects the tree's
// socket instead.
//
// Whenever the broker does not decide, it lets the call go on to Landlock. So a program that changes an address after
// the broker has read it gains nothing that Landlock's rules do not allow.
type broker struct {
	listener *os.File
	// ports are the ones that Landlock allows.
	ports []uint16
}

// notification is the kernel's struct seccomp_notif.
type notification struct {
	id        uint64
	thread    uint32
	_         [20]byte
	arguments [6]uint64
}

// verdict is the kernel's struct seccomp_notif_resp.
type verdict struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

// serveConnects runs until the supervisor exits.
func serveConnects(listener *os.File, ports []uint16) {
	b := broker{listener, ports}
	for {
		// Receiving never blocks once the tree is gone, so wait with poll, which reports that as a hang-up.
		ready := []unix.PollFd{{Fd: int32(listener.Fd()), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); err == nil && ready[0].Revents&unix.POLLIN == 0 {
			return
		}
		call := new(notification)
		if b.control(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(call)) == nil {
			go b.answer(call)
		}
	}
}

func (b broker) answer(call *notification) {
	reply := verdict{id: call.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	if errno, decided := b.decide(call); decided {
		reply.errno, reply.flags = -int32(errno), 0
	}
	_ = b.control(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&reply)) // the caller may have been killed
}

// decide returns the result of a connect call, which is 0 if it succeeded.
func (b broker) decide(call *notification) (result unix.Errno, decided bool) {
	to, isInternet := readAddress(call)
	address := to.Addr().Unmap()
	switch {
	case !isInternet:
		return 0, false
	case !address.IsLoopback() && !address.IsUnspecified():
		return unix.ENETUNREACH, true
	case slices.Contains(b.ports, to.Port()):
		return 0, false
	case !treeOwnsPort(to.Port()):
		return unix.ECONNREFUSED, true
	}
	socket, err := b.socketOf(call)
	if err != nil {
		return 0, false
	}
	defer func() { _ = unix.Close(socket) }()
	if to.Addr().Is4() {
		err = unix.Connect(socket, &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())})
	} else {
		err = unix.Connect(socket, &unix.SockaddrInet6{Addr: to.Addr().As16(), Port: int(to.Port())})
	}
	result, _ = errors.AsType[unix.Errno](err)
	return result, true
}

// readAddress reads the address of a connect call from the caller's memory.
func readAddress(call *notification) (to netip.AddrPort, isInternet bool) {
	var raw [unix.SizeofSockaddrInet6]byte
	size := min(call.arguments[2], uint64(len(raw)))
	local, remote := []unix.Iovec{{Base: &raw[0], Len: size}}, []unix.RemoteIovec{{Base: uintptr(call.arguments[1]), Len: int(size)}}
	if _, err := unix.ProcessVMReadv(int(call.thread), local, remote, 0); err != nil {
		return to, false
	}
	port := binary.BigEndian.Uint16(raw[2:])
	switch binary.NativeEndian.Uint16(raw[:]) {
	case unix.AF_INET:
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(raw[4:])), port), true
	case unix.AF_INET6:
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte(raw[8:])), port), true
	}
	return to, false
}

// socketOf returns a copy of the descriptor that a call is about.
func (b broker) socketOf(call *notification) (int, error) {
	thread, err := procfs.NewProc(int(call.thread))
	if err != nil {
		return 0, err
	}
	status, err := thread.NewStatus()
	if err != nil {
		return 0, err
	}
	process, err := unix.PidfdOpen(status.TGID, 0)
	if err != nil {
		return 0, err
	}
	defer func() { _ = unix.Close(process) }()
	// If the call is still waiting, its process has not ended and passed its id on to another.
	if err := b.control(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&call.id)); err != nil {
		return 0, err
	}
	return unix.PidfdGetfd(process, int(call.arguments[0]), 0)
}

func (b broker) control(request uintptr, argument unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, b.listener.Fd(), request, uintptr(argument)); errno != 0 {
		return errno
	}
	return nil
}

// treeOwnsPort reports whether something listens on a TCP port, and every socket that does so belongs to the tree.
func treeOwnsPort(port uint16) bool {
	machine, err := procfs.NewDefaultFS()
	if err != nil {
		return false
	}
	overIPv4, err := machine.NetTCP() //nolint:staticcheck // netlink is faster, but needs another library
	if err != nil {
		return false
	}
	overIPv6, err := machine.NetTCP6() //nolint:staticcheck // as above
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return false
	}
	foreign := map[string]bool{}
	for _, socket := range slices.Concat(overIPv4, overIPv6) {
		if socket.St == tcpListening && socket.LocalPort == uint64(port) {
			foreign[fmt.Sprintf("socket:[%d]", socket.Inode)] = true
		}
	}
	if len(foreign) == 0 {
		return false
	}
	for _, member := range descendants() {
		process, _ := machine.Proc(member.PID)
		files, _ := process.FileDescriptorTargets() // it may have ended
		for _, file := range files {
			delete(foreign, file)
		}
	}
	return len(foreign) == 0
}
