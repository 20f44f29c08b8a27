package allowlist

import (
	"net/netip"
	"slices"
)

var (
	// internalRanges lead to a machine's surroundings, though netip does not call them private.
	internalRanges = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("100.64.0.0/10"),    // carriers, VPNs and some clouds' metadata services
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's host agent
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("::/96"),
		netip.MustParsePrefix("64:ff9b:1::/48"),
		netip.MustParsePrefix("2002::/16"),
		netip.MustParsePrefix("fec0::/10"),
	}
	// nat64 addresses end with the IPv4 address that a gateway connects to.
	nat64 = netip.MustParsePrefix("64:ff9b::/96")
)

// IsPublic is false for loopback, private and link-local addresses, and for others that do not lead to the internet.
func IsPublic(address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	if nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() &&
		!slices.ContainsFunc(internalRanges, func(r netip.Prefix) bool { return r.Contains(address) })
}
