package console

import (
	"strings"

	"github.com/belay/belay/internal/control/fleet"
)

func runnerListPage(v *visit) screen {
	return screen{title: "Runners", section: "runners", body: runnerListView(v, all[fleet.Runner](v, v.api("runners")))}
}

func labelsOf(host fleet.Host) string { return strings.ReplaceAll(labelsText(host.Labels), "\n", ", ") }
