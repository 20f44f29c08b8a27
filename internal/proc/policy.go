package proc

import "errors"

// The Landlock ABI versions that first enforce each protection.
const (
	abiFiles       = 1
	abiTCP         = 4
	abiSignals     = 6
	abiUnixSockets = 9
)

// NewestABI is the last Landlock ABI version that adds anything that a sandbox uses.
const NewestABI = abiUnixSockets

// Policy is the operator's choice of how every sandbox on a machine is enforced.
type Policy struct {
	// MaxABI, if positive, limits Landlock to the features of that ABI version. If it is negative, there is no sandbox.
	MaxABI int
	// NoNamespaces makes the machine behave like one that refuses namespaces.
	NoNamespaces bool
	Limits       Limits
}

// Enforcement says which of a sandbox's protections the kernel provides.
type Enforcement struct {
	// Files: only the listed paths can be read or written.
	Files bool
	// Namespaces: the tree has its own processes, temp folders, terminals and loopback, and other mounts are read-only.
	Namespaces bool
	// Ports: without namespaces, the tree can still be kept to the TCP ports that it is given.
	Ports bool
	// UnixSockets: sockets outside the writable paths cannot be reached.
	UnixSockets bool
	// Signals: processes outside the tree cannot be signalled.
	Signals bool
}

// ErrNamespacesOff is what NamespaceRefusal returns when the policy, and not the machine, rules namespaces out.
var ErrNamespacesOff = errors.New("they are turned off")

// Enforced reports what this machine enforces under the policy.
func (p Policy) Enforced() Enforcement {
	abi, namespaces := p.abi(), p.NamespaceRefusal() == nil
	return Enforcement{
		Files: abi >= abiFiles, Namespaces: namespaces, Ports: abi >= abiTCP,
		UnixSockets: abi >= abiUnixSockets, Signals: abi >= abiSignals || namespaces,
	}
}

// NamespaceRefusal says why sandboxes get no namespaces. It is nil if they get them.
func (p Policy) NamespaceRefusal() error {
	switch {
	case p.NoNamespaces:
		return ErrNamespacesOff
	case p.abi() < abiFiles:
		return errors.New("they are used only together with Landlock")
	}
	return probeNamespaces()
}

func (p Policy) abi() int {
	if p.MaxABI != 0 {
		return min(p.MaxABI, kernelABI())
	}
	return kernelABI()
}
