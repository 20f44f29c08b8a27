package cli

import (
	"context"

	"github.com/belay/belay/internal/control/eval"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/routine"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/route"
)

// newestOffered is the maximum number of issues or runs that shell completion fetches, newest first.
const newestOffered = 200

// candidate is an entity that a completion may offer.
type candidate struct{ id, name, about string }

type candidateList func(context.Context, *session) ([]candidate, error)

// candidatesOf returns the function that lists the completions for a usage placeholder such as AGENT. It returns nil for a
// placeholder that has no completions.
func candidatesOf(argument string) candidateList {
	return map[string]candidateList{
		"AGENT": agentNoun.candidates, "APPROVAL": approvalNoun.candidates, "ASSET": assetNoun.candidates, "BUDGET": budgetNoun.candidates,
		"COMPANY": companyNoun.candidates, "CONNECTION": connectionNoun.candidates, "CONNECTOR": connectorNoun.candidates,
		"NOTICE": noticeNoun.candidates, "PRICE": priceNoun.candidates, "PROJECT": projectNoun.candidates, "ROUTINE": routineNoun.candidates,
		"RUNNER": runnerNoun.candidates, "RUNTIME": runtimeNoun.candidates, "SECRET": secretNoun.candidates, "TOKEN": tokenNoun.candidates,
		"FORGE": forgeNoun.candidates, "TRUSTED": trustNoun.candidates, "USER": userNoun.candidates, "WEBHOOK": webhookNoun.candidates,
		"ISSUE": issueCandidates, "RUN": runCandidates, "SKILL": skillCandidates, "TRIGGER": triggerCandidates,
		"EVALUATION": evaluationCandidates,
	}[argument]
}

func candidatesFrom[T any](items []T, describe func(T) candidate) []candidate {
	candidates := make([]candidate, len(items))
	for i, item := range items {
		candidates[i] = describe(item)
	}
	return candidates
}

func (n noun[T]) candidates(ctx context.Context, s *session) ([]candidate, error) {
	items, err := n.all(ctx, s)
	return candidatesFrom(items, func(item T) candidate { return candidate{id: n.names(item)[0], name: n.label(item)} }), err
}

func issueCandidates(ctx context.Context, s *session) ([]candidate, error) {
	issues, err := listIn(ctx, s, route.ListIssues, newestOffered)
	return candidatesFrom(issues, func(i issue.Issue) candidate { return candidate{i.ID, i.Identifier, i.Title} }), err
}

// runCandidates offers each issue's newest run by the issue's identifier, and earlier runs by their short ids.
func runCandidates(ctx context.Context, s *session) ([]candidate, error) {
	runs, err := listIn(ctx, s, route.ListRuns, newestOffered)
	taken := map[string]bool{"": true}
	return candidatesFrom(runs, func(r run.Run) candidate {
		if taken[r.IssueIdentifier] {
			return candidate{r.ID, shortID(r.ID), r.IssueIdentifier + " " + string(r.Status)}
		}
		taken[r.IssueIdentifier] = true
		return candidate{r.ID, r.IssueIdentifier, string(r.Status)}
	}), err
}

func evaluationCandidates(ctx context.Context, s *session) ([]candidate, error) {
	all, err := listIn(ctx, s, route.ListEvaluations, newestOffered)
	return candidatesFrom(all, func(e eval.Evaluation) candidate { return candidate{e.ID, e.Identifier, e.Change} }), err
}

func skillCandidates(ctx context.Context, s *session) ([]candidate, error) {
	skills, err := s.listSkills(ctx)
	return candidatesFrom(skills, func(one skill.Skill) candidate { return candidate{one.ID, one.Key, one.Description} }), err
}

func triggerCandidates(ctx context.Context, s *session) ([]candidate, error) {
	triggers, err := s.allTriggers(ctx)
	return candidatesFrom(triggers, func(t routine.Trigger) candidate { return candidate{t.ID, triggerNames(t)[1], t.Kind} }), err
}
