package proc

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	loopbackDialTimeout = 5 * time.Second
	descriptorBytes     = 4
)

// ErrNoServer is Dial's error for a port on which the tree reaches nothing.
var ErrNoServer = errors.New("nothing listens on that port")

// dialer is the parent's end of the socket at dialFD.
type dialer struct {
	// mu lets one request wait for its answer at a time.
	mu     sync.Mutex
	socket *net.UnixConn
}

func (d *dialer) close() {
	if d != nil {
		_ = d.socket.Close() // it holds no data
	}
}

// Dial connects to a port of localhost as the tree's own programs would, and so reaches the servers that they have started.
func (p *Process) Dial(ctx context.Context, port uint16) (net.Conn, error) {
	select {
	case <-p.done:
		return nil, ErrNoServer
	default:
	}
	if p.onMachineLoopback {
		return dialLoopback(ctx, port)
	} else if p.dialer == nil {
		return nil, ErrNoServer
	}
	p.dialer.mu.Lock()
	defer p.dialer.mu.Unlock()
	if _, err := p.dialer.socket.Write(binary.BigEndian.AppendUint16(nil, port)); err != nil {
		return nil, ErrNoServer // the tree has ended
	}
	control := make([]byte, syscall.CmsgSpace(descriptorBytes))
	_, size, _, _, err := p.dialer.socket.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return nil, ErrNoServer
	}
	messages, err := syscall.ParseSocketControlMessage(control[:size])
	if err != nil || len(messages) == 0 {
		return nil, ErrNoServer
	}
	fds, err := syscall.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fds[0]), "connection")
	defer file.Close()
	return net.FileConn(file)
}

// serveDials runs in the supervisor. It answers each port with a connection to it, or with none.
func (c *confinement) serveDials() {
	socket, err := unixConn(inherit(dialFD))
	if err != nil {
		return
	}
	for request := make([]byte, 2); ; {
		if _, err := socket.Read(request); err != nil {
			return
		}
		var rights []byte
		file := c.connectTo(binary.BigEndian.Uint16(request))
		if file != nil {
			rights = syscall.UnixRights(int(file.Fd()))
		}
		_, _, _ = socket.WriteMsgUnix([]byte{0}, rights, nil) // the next read notices a dead parent
		closeAll(file)
	}
}

func (c *confinement) connectTo(port uint16) *os.File {
	if c.brokered() && !slices.Contains(c.Ports, port) && !treeOwnsPort(port) {
		return nil
	}
	conn, err := dialLoopback(context.Background(), port)
	if err != nil {
		return nil
	}
	defer conn.Close()
	file, _ := conn.(*net.TCPConn).File() // nil on failure
	return file
}

// dialLoopback tries both families, since some servers take localhost to mean only ::1.
func dialLoopback(ctx context.Context, port uint16) (net.Conn, error) {
	for _, address := range []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()} {
		conn, err := (&net.Dialer{Timeout: loopbackDialTimeout}).DialContext(ctx, "tcp", netip.AddrPortFrom(address, port).String())
		if err == nil {
			return conn, nil
		}
	}
	return nil, ErrNoServer
}

// unixConn takes over a socket's file.
func unixConn(file *os.File) (*net.UnixConn, error) {
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return conn.(*net.UnixConn), nil
}
