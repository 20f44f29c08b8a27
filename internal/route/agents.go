package route

import "github.com/belay/belay/internal/control/org"

// An agent and its instructions.
var (
	ListAgents     = List[org.Agent](company + "/agents")
	CreateAgent    = Post[org.AgentDraft, org.Agent](company + "/agents")
	GetAgent       = Get[org.Agent]("/api/agents/{id}")
	UpdateAgent    = Patch[org.AgentPatch, org.Agent]("/api/agents/{id}")
	DeleteAgent    = Delete[org.Agent]("/api/agents/{id}")
	PauseAgent     = Post[None, org.Agent]("/api/agents/{id}/pause")
	ResumeAgent    = Post[None, org.Agent]("/api/agents/{id}/resume")
	TerminateAgent = Post[None, org.Agent]("/api/agents/{id}/terminate")

	GetInstructions            = Get[org.Instructions]("/api/agents/{id}/instructions")
	PutInstructions            = Put[org.InstructionsDraft, org.Instructions]("/api/agents/{id}/instructions")
	ListInstructionRevisions   = List[org.Revision]("/api/agents/{id}/instructions/revisions")
	GetInstructionRevision     = Get[org.Instructions]("/api/agents/{id}/instructions/revisions/{revisionId}")
	RestoreInstructionRevision = Post[*org.RevisionBase, org.Instructions]("/api/agents/{id}/instructions/revisions/{revisionId}/restore")
)
