// Package team applies a belay.yaml to a company, and exports one from it.
//
// Both first load the company's current state in the form of the file's entries. An apply compares that with the file, does all
// the slow work, and then makes every change in one transaction, with the same functions that the services use. A dry run
// runs that transaction and rolls it back.
package team

import (
	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/control/budget"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/install"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/routine"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/control/team/teamfile"
	"github.com/belay/belay/internal/store"
)

// Service applies and exports.
type Service struct {
	Store   *store.Store
	Content *blob.Content
	// TempDir is where connectors' files are written for the installer.
	TempDir string

	Org        *org.Service
	Issues     *issue.Service
	Skills     *skill.Service
	Connectors *install.Service
	Access     *connection.Service
	Routines   *routine.Service
	Budgets    *budget.Service
}

// ApplyRequest is a team's files, and how to apply them.
type ApplyRequest struct {
	Files  teamfile.Files `json:"files" maxItems:"50000" doc:"belay.yaml, its lock if there is one, and the files that it names"`
	File   string         `json:"file,omitempty" maxLength:"255" doc:"Which of the files to apply; belay.yaml by default"`
	Dir    string         `json:"dir,omitempty" maxLength:"4096" doc:"Where the files are on the server, if they are. A repository's relative path starts there"`
	DryRun bool           `json:"dryRun,omitempty" doc:"Check and plan, but change nothing"`
	Locked bool           `json:"locked,omitempty" doc:"Refuse if anything resolves to other than the lock says"`
	Update bool           `json:"update,omitempty" doc:"Resolve everything again, whatever the lock says"`
}

// The values of Change.Action.
const (
	Create = "create"
	Update = "update"
)

// Change describes the creation or update of one entry in a plan.
type Change struct {
	Action string        `json:"action" enum:"create,update"`
	Kind   string        `json:"kind"`
	Name   string        `json:"name"`
	Fields []FieldChange `json:"fields"`
}

// FieldChange is a field's old and new value, shortened for display. Values that may hold credentials are hidden.
type FieldChange struct {
	Field string `json:"field"`
	From  string `json:"from"`
	To    string `json:"to"`
}

// SigningSecret is a secret that an apply has generated for a webhook trigger or a connection's inbound route.
type SigningSecret struct {
	For    string `json:"for"`
	Path   string `json:"path" doc:"Where the sender posts"`
	Secret string `json:"secret"`
}

// Applied is the result of an apply. It lists the planned changes, which have been made unless the apply was a dry run.
type Applied struct {
	CompanyID *string         `json:"companyId" doc:"null if a dry run would have created it"`
	DryRun    bool            `json:"dryRun"`
	Changes   []Change        `json:"changes"`
	Unnamed   []string        `json:"unnamed" doc:"What the company has and the file does not name. It is left as it is"`
	Warnings  []string        `json:"warnings"`
	Lock      string          `json:"lock" doc:"The text of belay.lock. A dry run hides all but the host of each source's URL"`
	ShownOnce []SigningSecret `json:"shownOnce,omitempty"`
}

// ForReceipt removes the signing secrets, so that a receipt does not store them.
func (a Applied) ForReceipt() any {
	a.ShownOnce = nil
	return a
}

// Exported is the result of Export: the files that describe a company, and any warnings.
type Exported struct {
	Files    teamfile.Files `json:"files"`
	Warnings []string       `json:"warnings"`
}
