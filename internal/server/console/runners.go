package console

import (
	"strings"

	"github.com/belay/belay/internal/control/fleet"
	"github.com/belay/belay/internal/route"
)

func runnerListPage(v *visit) screen {
	return screen{title: "Runners", section: "runners", body: runnerListView(v, all(v, route.ListRunners.At(v.company.ID)))}
}

func labelsOf(host fleet.Host) string { return strings.ReplaceAll(labelsText(host.Labels), "\n", ", ") }
