//go:build integration

package providers

import (
	"testing"

	"github.com/belay/belay/internal/testenv/scripted"
)

func TestEachVendorsDefaultModelHasAShippedPrice(t *testing.T) {
	each(t, vendors, func(t *testing.T, k kind) {
		k.model = ""
		// Gemini CLI first asks a small model which one to use, so the script cannot count on the order of requests.
		m := newTeam(t, k, scripted.Forever(scripted.Say(`{"complexity_reasoning": "Hard.", "complexity_score": 90}`)))
		m.assign(nil)
		run := m.run(1, "succeeded")
		if run.Int("costMicros") == 0 || run.Int("unpricedTokens") != 0 {
			t.Errorf("the run is %s", run)
		}
		for _, usage := range run.of("usage") {
			t.Logf("%s uses %s", k.program, usage.Text("name"))
			m.Get("/api/effective-prices?model=" + usage.Text("name")).OK().At("prices").Pluck("source").Are("shipped")
		}
	})
}
