// Package allowlist parses and matches the hosts that a sandboxed run may reach.
package allowlist

import (
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/net/idna"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/stringx"
)

const (
	// Localhost stands for 127.0.0.1 and ::1 too.
	Localhost = "localhost"
	// MaxEntries is the longest list that an agent or a project may have.
	MaxEntries = 500

	publicPrefix   = "public:"
	wildcardPrefix = "*."
	maxNameBytes   = 253
)

var (
	hostName    = regexp.MustCompile(`^[a-z0-9_][a-z0-9_-]*(\.[a-z0-9_][a-z0-9_-]*)*$`)
	schemePorts = map[string]uint16{"http": 80, "https": 443}
	// names accepts underscores, which internal hosts often have.
	names = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false))
)

// Target is a host and a port, in the one spelling that rules compare.
type Target struct {
	// Host is a name in lower-case ASCII, or an IP address.
	Host string
	Port uint16
}

// ParseTarget reads HOST:PORT.
func ParseTarget(text string) (Target, bool) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		return Target{}, false
	}
	target := Target{Host: canonicalHost(host), Port: parsePort(port)}
	return target, target.Host != "" && target.Port != 0
}

// TargetOf returns where an http or https URL leads.
func TargetOf(address string) (Target, bool) {
	parsed, err := url.Parse(address)
	if err != nil || schemePorts[parsed.Scheme] == 0 {
		return Target{}, false
	}
	if parsed.Port() == "" {
		return ParseTarget(Target{parsed.Hostname(), schemePorts[parsed.Scheme]}.String())
	}
	return ParseTarget(parsed.Host)
}

func (t Target) String() string { return net.JoinHostPort(t.Host, strconv.Itoa(int(t.Port))) }

// IsName is false for localhost and for an IP address.
func (t Target) IsName() bool {
	_, err := netip.ParseAddr(t.Host)
	return err != nil && t.Host != Localhost
}

// Rule allows one host, or all those below a domain.
type Rule struct {
	// Target's Port is 0 for the two ports of the web, 80 and 443.
	Target
	// Subdomains makes the rule match the names below Host, and not Host itself.
	Subdomains bool
	// PublicOnly keeps the rule from leading to this machine or its private network. It is for names that the user did
	// not choose, whose owner can point them anywhere.
	PublicOnly bool
}

// Parse reads [public:][*.]HOST[:PORT], or a URL that has no path.
func Parse(entry string) (rule Rule, err error) {
	text := strings.ToLower(strings.TrimSpace(entry))
	if parsePort(strings.TrimPrefix(text, publicPrefix)) == 0 {
		text, rule.PublicOnly = strings.CutPrefix(text, publicPrefix)
	}
	scheme, rest, isURL := strings.Cut(text, "://")
	if isURL {
		text, rule.Port = rest, schemePorts[scheme]
	}
	text, rule.Subdomains = strings.CutPrefix(strings.TrimSuffix(text, "/"), wildcardPrefix)
	rule.PublicOnly = rule.PublicOnly || rule.Subdomains
	host, port, splitErr := net.SplitHostPort(text)
	if splitErr != nil {
		host = strings.Trim(text, "[]")
	} else {
		rule.Port = parsePort(port)
	}
	rule.Host = canonicalHost(host)

	var problem string
	switch {
	case strings.Contains(text, "@"):
		return rule, fault.New(fault.Invalid, "an allowed host has a user name or a password in it; give only HOST[:PORT]")
	case text == "*":
		problem = "would allow every host; for that, set the network to open"
	case strings.ContainsAny(text, "/?#"):
		problem = "has a path, but only a whole host can be allowed; give HOST[:PORT]"
	case rule.Host == "", rule.Subdomains && !rule.IsName():
		problem = "is not a host; give one such as example.com, *.example.com or localhost:5432"
	case rule.Port == 0 && (splitErr == nil || isURL):
		problem = "needs a port from 1 to 65535, as in example.com:8443"
	case rule.Port == 0 && rule.Host == Localhost:
		problem = "needs the one port of this machine to open, as in localhost:5432"
	default:
		return rule, nil
	}
	return rule, fault.New(fault.Invalid, "%q %s", stringx.Clip(entry, maxNameBytes), problem)
}

// ParseAll parses a list, and fails at its first bad entry.
func ParseAll(entries []string) ([]Rule, error) {
	if len(entries) > MaxEntries {
		return nil, fault.New(fault.Invalid, "at most %d hosts can be allowed; use a pattern such as *.example.com", MaxEntries)
	}
	rules := make([]Rule, len(entries))
	for i, entry := range entries {
		var err error
		if rules[i], err = Parse(entry); err != nil {
			return nil, err
		}
	}
	return rules, nil
}

// String is an entry that parses to the same rule.
func (r Rule) String() string {
	text := r.Host
	if r.Port != 0 {
		text = r.Target.String()
	}
	switch {
	case r.Subdomains:
		return wildcardPrefix + text
	case r.PublicOnly:
		return publicPrefix + text
	}
	return text
}

// Matches reports whether the rule covers the target. It does not look at where a name leads.
func (r Rule) Matches(t Target) bool {
	if t.Port != r.Port && (r.Port != 0 || t.Port != schemePorts["http"] && t.Port != schemePorts["https"]) {
		return false
	}
	if r.Subdomains {
		return t.IsName() && strings.HasSuffix(t.Host, "."+r.Host)
	}
	return t.Host == r.Host
}

// canonicalHost returns "" for what is neither a name nor an address.
func canonicalHost(host string) string {
	if address, err := netip.ParseAddr(host); err == nil {
		switch address = address.Unmap(); {
		case address.Zone() != "":
			return ""
		case address == netip.AddrFrom4([4]byte{127, 0, 0, 1}), address == netip.IPv6Loopback():
			return Localhost
		}
		return address.String()
	}
	name, err := names.ToASCII(strings.TrimSuffix(host, "."))
	if err != nil || len(name) > maxNameBytes || !hostName.MatchString(name) {
		return ""
	}
	if name != host {
		return canonicalHost(name) // the mapping may give an address, as for "127.0.0.1.", or a name that is not valid
	}
	return name
}

func parsePort(text string) uint16 {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0
	}
	return uint16(port)
}
