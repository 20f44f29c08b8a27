package codex

import (
	"context"

	"github.com/belay/belay/internal/runner/provider"
)

// askAsync puts a message's questions in the inbox. Codex has already told its model that a person will answer, so Belay
// steers the rest into the turn.
func (s *session) askAsync(it item) {
	current := s.currentTurn()
	if len(it.Questions) == 0 || current == nil {
		return
	}
	var questions []provider.Question
	for _, question := range it.Questions {
		questions = append(questions, provider.Question{Prompt: question.Title, Options: question.Options})
	}
	// Reading waits for this, so the question is stored before the turn is seen to end.
	reply := s.run.Ask(current.ctx, it.ID, questions)
	s.telling.Go(func() { _ = s.Steer(current.ctx, reply) }) // a turn that has ended needs no telling
}

// ask puts the questions of a request in the inbox, and answers each with what became of them.
func (s *session) ask(ctx context.Context, params userInputParams) userInputResult {
	var questions []provider.Question
	for _, asked := range params.Questions {
		question := provider.Question{Prompt: asked.Question}
		for _, option := range asked.Options {
			question.Options = append(question.Options, option.Label)
		}
		questions = append(questions, question)
	}
	reply, result := s.run.Ask(ctx, params.ItemID, questions), userInputResult{Answers: map[string]userAnswer{}}
	for _, asked := range params.Questions {
		result.Answers[asked.ID] = userAnswer{[]string{reply}}
	}
	return result
}
