package team

import (
	"github.com/belay/belay/internal/control/budget"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/routine"
	"github.com/belay/belay/internal/control/team/teamfile"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
)

// The functions in this file return the services' default values in the form of belay.yaml entries.

func agentDefaults(command *[]string) teamfile.Agent {
	agent := org.DefaultAgent()
	ptr.Set(&agent.Command, command)
	agent.Provider, agent.Command = org.DefaultProvider(agent.Command), []string{}
	return agentEntry(agent, "")
}

func projectDefaults() issue.ProjectDraft {
	return jsonx.Convert[issue.ProjectDraft](issue.Project{Description: new(""), Hosts: []string{}, TestPaths: []string{}})
}

func connectionDefaults(transport string) teamfile.Connection {
	entry := connectionEntry(connection.Connection{Config: connection.DefaultConfig(transport)})
	entry.Transport = ""
	return entry
}

func routineDefaults() teamfile.Routine {
	return teamfile.Routine{Draft: routine.Draft{Fields: routine.Defaults()}}
}

func triggerDefaults(kind string) routine.TriggerDraft {
	label, expression, timezone := routine.Normalize(kind, "", "", "")
	return routine.TriggerDraft{
		TriggerPatch: routine.TriggerPatch{Label: &label, Enabled: new(true), CronExpression: &expression, Timezone: &timezone},
	}
}

func budgetDefaults() teamfile.Budget {
	none := budget.Limit{Given: true}
	return teamfile.Budget{Patch: budget.Patch{Period: new(budget.DefaultPeriod), LimitTokens: none, LimitRuns: none, LimitCostMicros: none}}
}

func allowanceDefaults() budget.AllowancePatch {
	return jsonx.Convert[budget.AllowancePatch](budget.DefaultAllowance())
}
