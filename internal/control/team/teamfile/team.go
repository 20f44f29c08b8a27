// Package teamfile is the format of belay.yaml and belay.lock, and of the files that lie beside them.
// Its entries embed the API's own drafts, so a field has one name and one set of limits.
package teamfile

import (
	"encoding/json"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/internal/control/budget"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/install"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/pull"
	"github.com/belay/belay/internal/control/routine"
	"github.com/belay/belay/internal/control/skill"
)

const (
	// Name is the file's usual name.
	Name = "belay.yaml"
	// Version is the format version of both belay.yaml and belay.lock.
	Version = 1
)

// Team is the content of belay.yaml.
type Team struct {
	Version     int                  `json:"version" enum:"1" doc:"The format's version"`
	Company     org.CompanyDraft     `json:"company" doc:"Found by its issuePrefix, or else by its name; created if there is none"`
	Secrets     []string             `json:"secrets,omitempty" doc:"The names of secrets that the company must hold"`
	Projects    []issue.ProjectDraft `json:"projects,omitempty"`
	Skills      []Skill              `json:"skills,omitempty"`
	Connectors  []Connector          `json:"connectors,omitempty"`
	Connections []Connection         `json:"connections,omitempty"`
	Agents      []Agent              `json:"agents,omitempty"`
	Forges      []Forge              `json:"forges,omitempty"`
	Routines    []Routine            `json:"routines,omitempty"`
	Budgets     []Budget             `json:"budgets,omitempty"`
}

// Agent is an agent with its instructions, skills and grants.
type Agent struct {
	org.AgentDraft
	Instructions *Instructions      `json:"instructions,omitempty"`
	Skills       []Assignment       `json:"skills,omitempty"`
	Grants       []connection.Grant `json:"grants,omitempty"`
}

// Instructions says where an agent's instructions are. It has one of File, Folder and Source.
type Instructions struct {
	File      string `json:"file,omitempty" doc:"One file, by its path from this one"`
	Folder    string `json:"folder,omitempty" doc:"A folder, by its path from this file"`
	Source    string `json:"source,omitempty" doc:"The absolute path of a folder on the server that is read at each admission"`
	EntryPath string `json:"entryPath,omitempty" doc:"The file that the agent is given; by default AGENTS.md, or the one file's name"`
}

// Skill is one skill of the company's library.
type Skill struct {
	Key string `json:"key" minLength:"1" maxLength:"200"`
	SkillOrigin
	Versions []SkillVersion `json:"versions,omitempty" doc:"Versions that agents can be pinned to"`
}

// SkillVersion is a version that agents can be pinned to. Its name has a meaning only within the file.
type SkillVersion struct {
	Name string `json:"name" minLength:"1" maxLength:"100"`
	SkillOrigin
}

// SkillOrigin says where a version's files are. It has either Folder or Source.
type SkillOrigin struct {
	Folder string          `json:"folder,omitempty" doc:"A folder, by its path from this file"`
	Source string          `json:"source,omitempty" maxLength:"4096" doc:"A git URL, or an absolute path on the server"`
	Ref    string          `json:"ref,omitempty" maxLength:"255" doc:"A branch, tag or commit of the source"`
	Path   string          `json:"path,omitempty" doc:"Where the skill's SKILL.md, or its folder, is in the folder or source; by default at the top"`
	As     string          `json:"as,omitempty" enum:"package,repository" doc:"The skill's own folder, or the whole tree; by default repository for git"`
	Files  []skill.Mapping `json:"files,omitempty" maxItems:"10000" doc:"Makes the skill of just these files"`
}

// Assignment gives an agent a skill: by its key alone, or pinned to one of its versions.
type Assignment struct {
	Key     string `json:"key"`
	Version string `json:"version,omitempty"`
}

type assignmentObject Assignment

// MarshalJSON writes just the key if no version is pinned, and otherwise an object.
func (a Assignment) MarshalJSON() ([]byte, error) {
	if a.Version == "" {
		return json.Marshal(a.Key)
	}
	return json.Marshal(assignmentObject(a))
}

// UnmarshalJSON accepts either a key as a plain string, or an object with a key and a version.
func (a *Assignment) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &a.Key) == nil {
		return nil
	}
	return json.Unmarshal(data, (*assignmentObject)(a))
}

// Schema describes an assignment as either a string or an object.
func (Assignment) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{OneOf: []*huma.Schema{{Type: huma.TypeString}, {
		Type: huma.TypeObject, Required: []string{"key"}, AdditionalProperties: false, Properties: map[string]*huma.Schema{
			"key": {Type: huma.TypeString}, "version": {Type: huma.TypeString, Description: "The name of one of the skill's versions"},
		},
	}}}
}

// Connector is a connector to install. It has either Folder or Source.
type Connector struct {
	Name   string `json:"name" minLength:"1" maxLength:"64"`
	Folder string `json:"folder,omitempty" doc:"A release's folder, by its path from this file"`
	install.Origin
	install.Options
}

// Connection is the file's entry for a connection to a connector or a remote service.
type Connection struct {
	Name      string `json:"name" minLength:"1" maxLength:"100"`
	Transport string `json:"transport" enum:"mcp_remote,local_stdio,cli,rest_api,twilio"`
	Connector string `json:"connector,omitempty" doc:"A connector's name, for local_stdio and cli"`
	connection.Fields
	OpenAPIFile    string `json:"openapiFile,omitempty" doc:"An OpenAPI 3 or Swagger 2 document, by its path from this file"`
	InboundAgent   string `json:"inboundAgent,omitempty" doc:"Who is assigned the issues that the inbound route makes"`
	InboundProject string `json:"inboundProject,omitempty"`
}

// Forge is a forge without its credentials, which `belay forge login` gives.
type Forge struct {
	Name string `json:"name" minLength:"1" maxLength:"100"`
	pull.ForgeFields
	Agent string `json:"agent,omitempty" doc:"The name of the agent that gets the tasks which people start on the forge"`
}

// Routine is a routine with its triggers. It refers to its assignee and project by name.
type Routine struct {
	routine.Draft
	Assignee string                 `json:"assignee,omitempty" doc:"An agent's name"`
	Project  string                 `json:"project,omitempty" doc:"A project's name"`
	Triggers []routine.TriggerDraft `json:"triggers,omitempty"`
}

// Budget is the file's entry for a budget. It applies to the whole company, unless it names an agent or a project.
type Budget struct {
	budget.Patch
	Agent   string `json:"agent,omitempty" doc:"An agent's name"`
	Project string `json:"project,omitempty" doc:"A project's name"`
}
