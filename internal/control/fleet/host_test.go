package fleet

import (
	"math"
	"testing"

	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

func TestAHostServesAnAgentIfItHasEveryLabel(t *testing.T) {
	type labels = map[string]string
	host := Description{Host: wire.Host{Labels: labels{"os": "linux", "gpu": ""}}}
	for _, c := range []struct {
		wanted labels
		want   bool
	}{
		{nil, true},
		{labels{"os": "linux"}, true},
		{labels{"os": "linux", "gpu": ""}, true},
		{labels{"os": "darwin"}, false},
		{labels{"os": ""}, false},
		{labels{"os": "linux", "arch": "arm64"}, false},
		{labels{"arch": ""}, false},
	} {
		if got := host.Serves(c.wanted); got != c.want {
			t.Errorf("Serves(%v) = %t, want %t", c.wanted, got, c.want)
		}
	}
}

func TestAHostsStatus(t *testing.T) {
	const past, future = 1, math.MaxInt64
	for _, c := range []struct {
		host db.RunnerHost
		want Host
	}{
		{db.RunnerHost{OnlineUntil: future}, Host{Status: "online"}},
		{db.RunnerHost{OnlineUntil: future, Draining: true}, Host{Status: "draining"}},
		{db.RunnerHost{OnlineUntil: past}, Host{Status: "offline"}},
		{db.RunnerHost{OnlineUntil: past, Draining: true}, Host{Status: "offline"}},
	} {
		if got := statusOf(c.host); got != c.want.Status {
			t.Errorf("%+v: status %s, want %s", c.host, got, c.want.Status)
		}
	}
}
