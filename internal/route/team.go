package route

import "github.com/belay/belay/internal/control/team"

// A company as belay.yaml.
var (
	Apply          = Post[team.ApplyRequest, team.Applied]("/api/apply")
	ApplyToCompany = Post[team.ApplyRequest, team.Applied](company + "/apply")
	Export         = Get[team.Exported](company + "/export")
)
