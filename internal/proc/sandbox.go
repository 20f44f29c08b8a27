package proc

import "slices"

// SystemPaths hold the programs, libraries and settings that any program may need to read.
var SystemPaths = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/proc", "/sys",
	"/nix/store", "/gnu/store", "/snap", "/run/current-system", "/var/lib/ca-certificates", "/var/cache/fontconfig",
	// Often a link out of /etc.
	"/etc/resolv.conf",
}

// Sandbox lists the files and the network that a tree may use. Links in its paths are followed, and paths that do not
// exist are skipped. By default the tree has no network.
type Sandbox struct {
	Policy

	// Read can be read and executed.
	Read []string
	// Write can also be changed, and the Unix sockets in it can be reached.
	Write []string
	// Closed paths are denied even if they lie under a Read or Write path. A Read or Write path at or below a closed
	// path is still allowed. As a side effect, the ancestors of a closed path cannot be listed or get new entries.
	Closed []string
	// Links are paths whose symlinks must still resolve where namespaces replace the folder that holds them, such as
	// /tmp. They grant no access.
	Links []string
	// Temp is a writable folder whose size counts against the temp limit. With namespaces it is also the tree's /tmp and
	// /var/tmp. Without a Temp, those are kept in memory.
	Temp string
	// Overlay, if set, is mounted for the tree. It needs namespaces.
	Overlay *Overlay

	// Loopback, if set, holds the services that the tree can reach. It also lets the tree run servers of its own.
	Loopback *Loopback
	// HostNetwork gives the tree the machine's network. If there are Ports, it can connect to and bind only those TCP
	// ports, on any host.
	HostNetwork bool
	Ports       []uint16
}

// With returns a copy of the sandbox that also allows the given paths.
func (s Sandbox) With(read, write []string) *Sandbox {
	s.Read, s.Write = slices.Concat(s.Read, read), slices.Concat(s.Write, write)
	return &s
}

// Overlay is a writable folder that shows the files of read-only folders too.
type Overlay struct {
	// Target is the empty folder at which it is mounted.
	Target string
	// Lower are the read-only folders, topmost first. There must be one, and none may change while it is mounted.
	Lower []string
	// Upper receives every change. Work is a path for scratch files on the same file system, which is emptied first.
	Upper, Work string
}
