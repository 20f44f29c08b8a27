package console

import (
	"slices"

	"github.com/belay/belay/internal/route"
)

// pages maps each route below /c/{company}/ to its page.
func pages() map[string]loader {
	return map[string]loader{
		"{$}":                         orFirstTask(inboxPage),
		"issues":                      issueListPage,
		"board":                       boardPage,
		"issues/new":                  newIssuePage,
		"issues/{id}":                 issuePage,
		"issues/{id}/changes":         issueChangesPage,
		"issues/{id}/attempts":        attemptsPage,
		"issues/{id}/documents/{key}": documentPage,
		"runs":                        runListPage,
		"runs/{id}":                   transcriptPage,
		"runs/{id}/events/{seq}":      eventPage,
		"runs/{id}/changes":           changesPage,
		"runs/{id}/context":           contextPage,
		"runs/{id}/receipts":          receiptsPage,
		"runs/{id}/compare":           comparePage,
		"evaluations":                 evaluationListPage,
		"evaluations/{id}":            evaluationPage,

		"agents":                    agentListPage,
		"agents/new":                newAgentPage,
		"agents/{id}":               agentTab("Work", agentWork),
		"agents/{id}/instructions":  agentTab("Instructions", agentInstructions),
		"agents/{id}/skills":        agentTab("Skills", agentSkills),
		"agents/{id}/tools":         agentTab("Tools", agentTools),
		"agents/{id}/settings":      agentTab("Settings", agentSettings),
		"projects":                  projectListPage,
		"projects/new":              newProjectPage,
		"projects/{id}":             projectPage,
		"routines":                  routineListPage,
		"routines/new":              newRoutinePage,
		"routines/{id}":             routinePage,
		"skills":                    skillListPage,
		"skills/import":             skillImportPage,
		"skills/{id}":               skillPage,
		"connections":               connectionListPage,
		"connections/new":           newConnectionPage,
		"connections/{id}":          connectionPage,
		"connections/{id}/settings": connectionSettingsPage,

		"forges":         forgeListPage,
		"forges/new":     newForgePage,
		"forges/{id}":    forgePage,
		"budgets":        budgetListPage,
		"budgets/prices": priceListPage,
		"runners":        runnerListPage,
		"secrets":        secretListPage,
		"users":          userListPage,
		"users/{id}":     userPage,
		"audit":          auditPage,
	}
}

// section is an entry of the navigation. Its route is below /c/{company}/.
type section struct{ name, route string }

func (v *visit) navigation() [][]section {
	company := []section{{"Forges", "forges"}, {"Budgets", "budgets"}, {"Runners", "runners"}, {"Users", "users"}, {"Audit", "audit"}}
	// Secrets is the only section that some roles cannot read.
	if v.may(route.ListSecrets.At(v.company.ID).Target) {
		company = slices.Insert(company, 3, section{"Secrets", "secrets"})
	}
	return [][]section{
		{{"Inbox", ""}, {"Issues", "issues"}, {"Runs", "runs"}, {"Evaluations", "evaluations"}},
		{{"Agents", "agents"}, {"Projects", "projects"}, {"Routines", "routines"}, {"Skills", "skills"}, {"Connections", "connections"}},
		company,
	}
}
