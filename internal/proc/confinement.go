package proc

import "slices"

// confinement is a Sandbox as this machine will enforce it, in the form that the supervisor and the confiner receive.
type confinement struct {
	ABI        int
	Namespaces bool
	Limits     Limits
	// InCgroup means that cgroupFD is open, and that the cgroup enforces the limits on memory and processes.
	InCgroup bool

	// Read and Write are real paths that hold nothing closed.
	Read, Write []string
	Links       []string
	Temp        string
	Overlay     *Overlay

	Network networkAccess
	Ports   []uint16

	// inMemory lists the folders that the supervisor has mounted in memory for the tree.
	inMemory []string
}

// networkAccess says how much of the network a tree has.
type networkAccess int

const (
	noNetwork networkAccess = iota
	// loopbackOnly is the parent's services on Ports, and the tree's own servers.
	loopbackOnly
	// hostPorts is the machine's network, with TCP limited to Ports.
	hostPorts
	hostNetwork
)

// confinement resolves the sandbox for one tree. links adds to s.Links.
func (s Sandbox) confinement(links []string) *confinement {
	c := &confinement{ABI: s.abi(), Namespaces: s.Enforced().Namespaces, Limits: s.Limits, Overlay: s.Overlay}
	write, closed := append(slices.Clone(s.Write), s.Temp), s.Closed
	if s.Overlay != nil {
		write = append(write, s.Overlay.Target)
	}
	if !c.Namespaces {
		closed = append(slices.Clone(closed), "/dev/pts") // the user's terminals
	}
	closed = RealPaths(closed...)
	var readLinks, writeLinks []string
	c.Read, readLinks = excludeClosed(RealPaths(s.Read...), closed)
	c.Write, writeLinks = excludeClosed(RealPaths(write...), closed)
	c.Links = slices.Concat(s.Links, s.Read, s.Write, readLinks, writeLinks, links)
	if temp := RealPaths(s.Temp); len(temp) > 0 {
		c.Temp = temp[0]
	}

	switch {
	case s.HostNetwork && len(s.Ports) > 0:
		c.Network, c.Ports = hostPorts, s.Ports
	case s.HostNetwork:
		c.Network = hostNetwork
	case s.Loopback != nil:
		c.Network, c.Ports = loopbackOnly, s.Loopback.ports()
	}
	return c
}

// namespaced reports whether the tree runs in namespaces. c is nil for a tree with no sandbox.
func (c *confinement) namespaced() bool { return c != nil && c.Namespaces }

// ownNetwork reports whether the tree has a network namespace.
func (c *confinement) ownNetwork() bool {
	return c.namespaced() && (c.Network == noNetwork || c.Network == loopbackOnly)
}

// limitsPorts reports whether Landlock's port rules and seccomp confine the tree's use of the machine's network.
func (c *confinement) limitsPorts() bool {
	return c != nil && !c.ownNetwork() && c.Network != hostNetwork && c.ABI >= abiTCP
}

// brokered reports whether the supervisor connects the tree to its own servers, whose ports no Landlock rule can foresee.
func (c *confinement) brokered() bool { return c.limitsPorts() && c.Network == loopbackOnly }

// dialedBySupervisor reports whether the tree may have servers that only its supervisor can reach, or tell from the machine's.
func (c *confinement) dialedBySupervisor() bool {
	return c.brokered() || c.ownNetwork() && c.Network == loopbackOnly
}
