package allowlist_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/belay/belay/internal/allowlist"
)

func TestAnEntryAsPeopleTypeItIsReadOrRefusedWithItsCause(t *testing.T) {
	for entry, want := range map[string]string{
		"example.com": "example.com", " Example.COM. ": "example.com", "\u00a0example.com:8443\r\n": "example.com:8443",
		"https://example.com/": "example.com:443", "http://example.com:8080": "example.com:8080", "*.example.com": "*.example.com",
		"bücher.example": "xn--bcher-kva.example", "my_host.internal": "my_host.internal", "public:example.com:443": "public:example.com:443",
		"public:8080": "public:8080", "localhost:5432": "localhost:5432", "127.0.0.1:5432": "localhost:5432", "[::1]:5432": "localhost:5432",
		"192.0.2.1": "192.0.2.1", "2001:db8::1": "2001:db8::1", "[2001:db8::1]:22": "[2001:db8::1]:22", "postgres://db:5432": "db:5432",
	} {
		rule, err := allowlist.Parse(entry)
		again, _ := allowlist.Parse(rule.String())
		if err != nil || rule.String() != want || again != rule {
			t.Errorf("%q is %q (%v), and then %q; want %q", entry, rule, err, again, want)
		}
	}
	for entry, want := range map[string]string{
		"": "is not a host", "a.example,b.example": "is not a host", "a b": "is not a host", "*.192.0.2.1": "is not a host",
		"ex*.com": "is not a host", "*": "open", "localhost": "localhost:5432", "example.com:0": "port from 1", "example.com:": "port from 1",
		"example.com:70000": "port from 1", "ftp://example.com": "port from 1", "https://example.com/owner/repo": "has a path",
		"10.0.0.0/8": "has a path", "https://pat:hunter2@example.com": "password", strings.Repeat("a.", 1<<20): "is not a host",
	} {
		_, err := allowlist.Parse(entry)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") || len(err.Error()) > 500 {
			t.Errorf("%.50q: got %.500v, want %q", entry, err, want)
		}
	}
}

func TestARuleMatchesOnlyItsHostsAndPorts(t *testing.T) {
	for entry, targets := range map[string]map[string]bool{
		"example.com": {
			"example.com:443": true, "EXAMPLE.com.:80": true,
			"example.com:22": false, "a.example.com:443": false, "example.com.evil.test:443": false,
		},
		"*.example.com:8443": {
			"a.b.example.com:8443": true, "example.com:8443": false, "badexample.com:8443": false, "a.example.com:443": false,
		},
		"localhost:5432": {"127.0.0.1:5432": true, "[::ffff:127.0.0.1]:5432": true, "localhost:5433": false, "127.0.0.2:5432": false},
		"*.2.1":          {"192.0.2.1:443": false},
	} {
		rule, err := allowlist.Parse(entry)
		for text, want := range targets {
			if target, valid := allowlist.ParseTarget(text); err != nil || !valid || rule.Matches(target) != want {
				t.Errorf("%s matching %s: want %v (%v)", entry, text, want, err)
			}
		}
	}
}

func TestOnlyTheInternetIsPublic(t *testing.T) {
	for addresses, want := range map[string]bool{
		"192.0.2.1 203.0.113.9 2001:db8::1 64:ff9b::192.0.2.1 ::ffff:192.0.2.1":                                             true,
		"127.0.0.1 127.9.9.9 ::1 0.0.0.0 0.1.2.3 :: 10.0.0.1 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200":        false,
		"fe80::1%eth0 fd00:ec2::254 ::ffff:10.0.0.1 64:ff9b::169.254.169.254 2002:a00:1::1 224.0.0.1 255.255.255.255 ::1:1": false,
	} {
		for address := range strings.FieldsSeq(addresses) {
			if allowlist.IsPublic(netip.MustParseAddr(address)) != want {
				t.Errorf("%s: want %v", address, want)
			}
		}
	}
}
