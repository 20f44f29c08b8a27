package attest

import (
	"time"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/wire"
)

// PredicateType is the in-toto predicate type that identifies this version of Predicate's format.
const PredicateType = "https://github.com/belay/belay/attestation/run/v1"

// Predicate is the body of an attestation: the facts about the run that made a commit.
type Predicate struct {
	Run          Run           `json:"run"`
	PromptDigest string        `json:"promptDigest"`
	BaseCommit   string        `json:"baseCommit"`
	Context      Context       `json:"context"`
	Provider     Provider      `json:"provider"`
	Sandbox      *wire.Sandbox `json:"sandbox"`
	// RepositoryConfig is a digest of the repository's files for agents, if the run could load any.
	RepositoryConfig string `json:"repositoryConfig,omitempty"`
	// Network is nil if the runner kept no record of hosts.
	Network *wire.Network `json:"network,omitempty"`
	// Check is nil if no check ran.
	Check    *Check   `json:"check"`
	Receipts Receipts `json:"receipts"`
}

// Run says which run it was, and how it ended.
type Run struct {
	ID        string         `json:"id"`
	CompanyID string         `json:"companyId"`
	AgentID   string         `json:"agentId"`
	Issue     string         `json:"issue"`
	Status    enum.RunStatus `json:"status"`
	StartedAt *time.Time     `json:"startedAt"`
	EndedAt   *time.Time     `json:"endedAt"`
}

// Context is the digest of a run's context, with the parts from which that digest can be recomputed.
type Context struct {
	Digest string             `json:"digest"`
	Parts  manifest.Aggregate `json:"parts"`
}

// Provider is the agent program, as it described itself.
type Provider struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Model   string `json:"model"`
}

// Check is the outcome of the project's check.
type Check struct {
	Command      string `json:"command"`
	Passed       bool   `json:"passed"`
	OutputDigest string `json:"outputDigest"`
}

// Receipts summarizes the run's mutations by their count and a digest.
type Receipts struct {
	Count  int    `json:"count"`
	Digest string `json:"digest"`
}
