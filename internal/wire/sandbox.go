package wire

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/enum"
)

// SandboxLevel names the means by which a machine confines its runs.
type SandboxLevel string

// The levels of the sandbox, strongest first.
const (
	LevelNamespaces SandboxLevel = "namespaces"
	LevelLandlock   SandboxLevel = "landlock"
	LevelNone       SandboxLevel = "none"
)

// LimitKeeper names what enforces a run's limits on memory and processes.
type LimitKeeper string

// The values of LimitKeeper.
const (
	LimitsByCgroup   LimitKeeper = "cgroup"
	LimitsByWatchdog LimitKeeper = "watchdog"
)

// Sandbox says what the kernel enforces for a run.
type Sandbox struct {
	Level       SandboxLevel `json:"level,omitempty" enum:"namespaces,landlock,none" doc:"Absent if the runner is older than the levels"`
	Files       bool         `json:"files"`
	UnixSockets bool         `json:"unixSockets"`
	Signals     bool         `json:"signals"`
	Ports       bool         `json:"ports,omitempty" doc:"A run can reach only the TCP ports that it is given"`
	Limits      LimitKeeper  `json:"limits,omitempty" enum:"cgroup,watchdog" doc:"What enforces the limits on memory and processes, if anything does"`
}

// Gaps lists the protections that are not enforced, for use in a message. It is empty if all are.
func (s Sandbox) Gaps() string {
	var gaps []string
	if !s.Files {
		gaps = append(gaps, "files")
	} else if s.Level != LevelNamespaces {
		gaps = append(gaps, "file modes", "shared memory")
	}
	if !s.Ports {
		gaps = append(gaps, "the network")
	} else if s.Level != LevelNamespaces {
		gaps = append(gaps, "other hosts on the allowed ports")
	}
	if !s.UnixSockets {
		gaps = append(gaps, "Unix sockets")
	}
	if !s.Signals {
		gaps = append(gaps, "signals")
	}
	return strings.Join(gaps, ", ")
}

// Summary names the level and what it leaves open.
func (s Sandbox) Summary() string {
	summary := "enforced"
	if gaps := s.Gaps(); gaps != "" {
		summary = "not enforced for " + gaps
	}
	if s.Level == "" {
		return summary
	}
	return "level " + string(s.Level) + ", " + summary
}

// Contact is a run's first attempt to reach a host. A host that is refused and later allowed has two.
type Contact struct {
	Host    string       `json:"host" doc:"HOST:PORT"`
	Mode    enum.Network `json:"mode" enum:"allowlist,none" doc:"The run's network"`
	Refused bool         `json:"refused,omitempty"`
	Private bool         `json:"private,omitempty" doc:"It was refused because its name leads to a private address"`
}

// InWords describes the contact in a transcript.
func (c Contact) InWords() string {
	switch {
	case c.Private:
		return "the sandbox refused " + c.Host + ", which leads to a private address"
	case c.Refused:
		return "the sandbox refused " + c.Host
	}
	return "contacted " + c.Host
}

// ListHosts asks which hosts a run is allowed now, since a person can add one while it runs.
type ListHosts struct{ Lease }

// Hosts is the reply to ListHosts.
type Hosts struct {
	// Allowed has the entries of the run's agent and of its project.
	Allowed []string `json:"allowed"`
}

// Network is a run's record of the hosts that it asked for. An open network leaves none.
type Network struct {
	Mode      enum.Network `json:"mode" enum:"allowlist,open,none"`
	Contacted []string     `json:"contacted" doc:"HOST:PORT, in the order of first contact. Belay's own endpoints are left out"`
	Refused   []string     `json:"refused" doc:"The first 100"`
}

// Add records a contact, unless the host is in that list already.
func (n *Network) Add(contact Contact) {
	list := &n.Contacted
	if contact.Refused {
		list = &n.Refused
	}
	if !slices.Contains(*list, contact.Host) {
		*list = append(*list, contact.Host)
	}
}

// Fields returns labels and values, in turn, for showing the record. It has none if n is nil.
func (n *Network) Fields() []string {
	if n == nil {
		return nil
	}
	return []string{"Network", string(n.Mode), "Contacted", strings.Join(n.Contacted, ", "), "Refused", strings.Join(n.Refused, ", ")}
}
