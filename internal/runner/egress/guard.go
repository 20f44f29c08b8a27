package egress

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/belay/belay/internal/allowlist"
)

// Refusal says that the rules do not allow a target.
type Refusal struct {
	Target allowlist.Target
	// Private means that a rule has the name, but only for public addresses, and it leads to none.
	Private bool
}

func (r *Refusal) Error() string {
	if r.Private {
		return fmt.Sprintf("Belay's sandbox does not allow %s, because it leads to a private address", r.Target)
	}
	return fmt.Sprintf("Belay's sandbox does not allow %s", r.Target)
}

// check returns the addresses of a target that the rules allow. If they allow none, the error is a *Refusal. A name that
// no rule has is not looked up, since a lookup can carry data out too.
//
// proxied means that the user's proxy will make the connection. It looks the name up itself, so a name that this machine
// cannot look up passes, and no addresses are returned.
func (o *Outbound) check(ctx context.Context, rules []allowlist.Rule, target allowlist.Target, proxied bool) ([]netip.AddrPort, error) {
	var listed, anyAddress bool
	for _, rule := range rules {
		if rule.Matches(target) {
			listed, anyAddress = true, anyAddress || !rule.PublicOnly
		}
	}
	switch {
	case !listed:
		return nil, &Refusal{Target: target}
	case target.Host == allowlist.Localhost && anyAddress:
		return loopbackAddresses(target.Port), nil
	case target.Host == allowlist.Localhost:
		return nil, &Refusal{Target: target, Private: true}
	case proxied && anyAddress:
		return nil, nil
	}
	found, err := o.lookUp(ctx, target.Host)
	if err != nil && proxied {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var allowed []netip.AddrPort
	for _, address := range found {
		if anyAddress || allowlist.IsPublic(address) && !isOwnAddress(address) {
			allowed = append(allowed, netip.AddrPortFrom(address.Unmap(), target.Port))
		}
	}
	switch {
	case len(allowed) == 0, proxied && len(allowed) < len(found):
		return nil, &Refusal{Target: target, Private: true}
	case proxied:
		return nil, nil
	}
	return allowed, nil
}

func (o *Outbound) lookUp(ctx context.Context, host string) ([]netip.Addr, error) {
	if address, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{address}, nil
	}
	return o.Resolve(ctx, host)
}

func loopbackAddresses(port uint16) []netip.AddrPort {
	return []netip.AddrPort{netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port), netip.AddrPortFrom(netip.IPv6Loopback(), port)}
}

// isOwnAddress reports whether an address is this machine's, where services that listen on every interface would answer.
func isOwnAddress(address netip.Addr) bool {
	own, _ := net.InterfaceAddrs() // without the list, the private ranges still hold
	return slices.ContainsFunc(own, func(candidate net.Addr) bool {
		prefix, err := netip.ParsePrefix(candidate.String())
		return err == nil && prefix.Addr() == address.Unmap()
	})
}
