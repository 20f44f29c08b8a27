package proc

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// The offsets of the fields that a seccomp filter can read. An argument's low half comes first.
const (
	callOffset         = 0
	architectureOffset = 4
	argumentsOffset    = 16
	argumentBytes      = 8
)

const (
	// x32Calls marks the system calls of amd64's second ABI.
	x32Calls = 0x40000000
	// socketTypeMask leaves out flags such as SOCK_CLOEXEC.
	socketTypeMask = 0xf
)

var architectures = map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}

var (
	allow       = bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
	deny        = bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.EACCES)}
	unsupported = bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)}
	askBroker   = bpf.RetConstant{Val: unix.SECCOMP_RET_USER_NOTIF}
)

// filterSockets closes the ways around Landlock's port rules, for the calling thread. If the tree has a broker, it sends
// the supervisor the descriptor on which to receive the tree's connect calls.
func (c *confinement) filterSockets() error {
	if c.brokered() {
		// This fails inside another sandbox that has a broker. The tree then cannot reach its own servers.
		flags := unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
		if listener, err := installFilter(c.socketFilter(askBroker), flags); err == nil {
			return sendDescriptor(listener)
		}
	}
	_, err := installFilter(c.socketFilter(allow), 0)
	return err
}

// socketFilter denies every kind of socket that Landlock cannot limit by port, such as UDP and Multipath TCP. It also
// denies TCP Fast Open and io_uring, which connect and make sockets by other calls.
func (c *confinement) socketFilter(onConnect bpf.RetConstant) []bpf.Instruction {
	datagrams := deny
	if c.Network == hostPorts {
		datagrams = allow // for DNS
	}
	internet := join(
		argument(1), bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: socketTypeMask},
		when(unix.SOCK_DGRAM, datagrams),
		when(unix.SOCK_STREAM, argument(2), when(0, allow), when(unix.IPPROTO_TCP, allow)),
		deny,
	)
	noFastOpen := func(flags uint32) block {
		return join(argument(flags), bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: unix.MSG_FASTOPEN, SkipFalse: 1}, deny, allow)
	}
	return join(
		// Another ABI, such as that of 32-bit programs, numbers its calls differently.
		bpf.LoadAbsolute{Off: architectureOffset, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: architectures[runtime.GOARCH], SkipTrue: 1}, unsupported,
		bpf.LoadAbsolute{Off: callOffset, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: x32Calls, SkipFalse: 1}, unsupported,

		when(unix.SYS_IO_URING_SETUP, unsupported),
		when(unix.SYS_CONNECT, onConnect),
		when(unix.SYS_SENDMSG, noFastOpen(2)),
		when(unix.SYS_SENDTO, noFastOpen(3)),
		when(unix.SYS_SENDMMSG, noFastOpen(3)),
		when(unix.SYS_SOCKET, argument(0),
			when(unix.AF_UNIX, allow), when(unix.AF_NETLINK, allow), when(unix.AF_INET, internet), when(unix.AF_INET6, internet), deny),
		allow,
	)
}

// block is a run of instructions that can stand wherever one can.
type block []bpf.Instruction

func (block) Assemble() (bpf.RawInstruction, error) {
	return bpf.RawInstruction{}, errors.New("a block must be joined first")
}

// join flattens instructions and blocks into one block.
func join(parts ...bpf.Instruction) (joined block) {
	for _, part := range parts {
		if inner, isBlock := part.(block); isBlock {
			joined = append(joined, inner...)
		} else {
			joined = append(joined, part)
		}
	}
	return joined
}

// when runs the instructions only if the last loaded value equals value.
func when(value uint32, then ...bpf.Instruction) block {
	body := join(then...)
	return join(bpf.JumpIf{Cond: bpf.JumpEqual, Val: value, SkipFalse: uint8(len(body))}, body)
}

func argument(index uint32) bpf.Instruction {
	return bpf.LoadAbsolute{Off: argumentsOffset + index*argumentBytes, Size: 4}
}

// installFilter returns the result of the seccomp call, which is a descriptor if the flags ask for a listener.
func installFilter(filter []bpf.Instruction, flags int) (int, error) {
	raw, err := bpf.Assemble(filter)
	if err != nil {
		return 0, err
	}
	instructions := make([]unix.SockFilter, len(raw))
	for i, instruction := range raw {
		instructions[i] = unix.SockFilter{Code: instruction.Op, Jt: instruction.Jt, Jf: instruction.Jf, K: instruction.K}
	}
	program := unix.SockFprog{Len: uint16(len(instructions)), Filter: &instructions[0]}
	result, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, uintptr(flags), uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, fmt.Errorf("install a seccomp filter: %w", errno)
	}
	return int(result), nil
}
