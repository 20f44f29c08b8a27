package proc

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// supervisorCapabilities are what the supervisor needs inside its user namespace: to mount, to raise loopback and listen
// on any port of it, and to let an overlay copy up read-only folders.
var supervisorCapabilities = []uintptr{
	unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_DAC_OVERRIDE, unix.CAP_DAC_READ_SEARCH, unix.CAP_FOWNER,
}

// probeNamespaces sets up a whole sandbox once. Asking only for the namespaces would not do: Ubuntu makes them, but
// gives them no capabilities.
var probeNamespaces = sync.OnceValue(func() error { return probe(nil) })

// ProbeOverlay mounts an overlay in new namespaces, to learn whether the kernel and the folders' file system allow that.
func ProbeOverlay(overlay Overlay) error { return probe(&overlay) }

func probe(overlay *Overlay) error {
	p, err := start(context.Background(), Spec{}, startRequest{Confinement: &confinement{Namespaces: true, Overlay: overlay}})
	if err != nil {
		return err
	}
	return p.Wait()
}

// supervisorAttributes starts a supervisor in a new session, and in new namespaces if the tree has them. A new session
// has no controlling terminal, so Ctrl-C reaches only the parent, which then stops the tree cleanly.
func supervisorAttributes(c *confinement) *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Setsid: true}
	if !c.namespaced() {
		return attributes
	}
	attributes.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC
	if c.ownNetwork() {
		attributes.Cloneflags |= unix.CLONE_NEWNET
	}
	attributes.AmbientCaps = supervisorCapabilities
	attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
	attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
	if os.Geteuid() == 0 {
		// Root's builds change the owners of files, as tar does, which fails for an id that is not mapped.
		attributes.UidMappings, attributes.GidMappings = everyID("/proc/self/uid_map"), everyID("/proc/self/gid_map")
		setgroups, _ := os.ReadFile("/proc/self/setgroups")
		attributes.GidMappingsEnableSetgroups = strings.HasPrefix(string(setgroups), "allow")
	}
	return attributes
}

// everyID maps each id of this process's user namespace, which the file lists, to itself.
func everyID(file string) (mappings []syscall.SysProcIDMap) {
	text, _ := os.ReadFile(file) // with no mapping, the probe fails
	for line := range strings.Lines(string(text)) {
		var first, outside, count int
		if _, err := fmt.Sscan(line, &first, &outside, &count); err == nil {
			mappings = append(mappings, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: count})
		}
	}
	return mappings
}

// setUpNamespaces runs in the supervisor, before the program starts.
func (c *confinement) setUpNamespaces() error {
	if c.ownNetwork() {
		defer closeAll(inherit(handoverFD))
		if err := raiseLoopback(); err != nil {
			return fmt.Errorf("raise the sandbox's loopback: %w", err)
		}
		for _, port := range c.Ports {
			if err := handOverListener(unix.AF_INET, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: int(port)}); err != nil {
				return fmt.Errorf("listen on port %d in the sandbox: %w", port, err)
			}
			// Some programs try only ::1 for localhost. This fails on a machine without IPv6.
			_ = handOverListener(unix.AF_INET6, &unix.SockaddrInet6{Addr: [16]byte{15: 1}, Port: int(port)})
		}
	}
	if err := c.mount(); err != nil {
		return fmt.Errorf("arrange the sandbox's mounts: %w", err)
	}
	return nil
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

// handOverListener listens inside the network namespace and sends the socket to the parent, which accepts on it.
func handOverListener(family int, address unix.Sockaddr) error {
	socket, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	if err = unix.Bind(socket, address); err == nil {
		err = unix.Listen(socket, unix.SOMAXCONN)
	}
	if err != nil {
		_ = unix.Close(socket)
		return err
	}
	return sendDescriptor(socket)
}
