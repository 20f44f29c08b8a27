package provider

import (
	"context"
	"strconv"

	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/stringx"
)

// AskTool is the tool of Belay's that puts a question in the inbox.
const AskTool = "request_human_input"

// maxLabelBytes leaves room for the mark of a cut within the tool's limit.
const maxLabelBytes = 490

// Question is one that the model has asked through its program's own tool.
type Question struct {
	Prompt  string
	Options []string
	// Multiple means that several options may be chosen.
	Multiple bool
}

type askArguments struct {
	Kind    string `json:"kind"`
	Payload struct {
		Questions []askedQuestion `json:"questions"`
	} `json:"payload"`
}

type askedQuestion struct {
	ID            string        `json:"id"`
	Prompt        string        `json:"prompt"`
	SelectionMode string        `json:"selectionMode,omitempty"`
	Options       []askedOption `json:"options,omitempty"`
}

type askedOption struct {
	ID    string `json:"id"`
	Label string `json:"label"`
}

// Ask puts the questions in the inbox, and returns what to tell the model.
func (r *Run) Ask(ctx context.Context, callID string, questions []Question) string {
	arguments := askArguments{Kind: "ask_user_questions"}
	for i, question := range questions {
		asked := askedQuestion{ID: strconv.Itoa(i + 1), Prompt: question.Prompt}
		if question.Multiple {
			asked.SelectionMode = "multi"
		}
		for j, label := range question.Options {
			asked.Options = append(asked.Options, askedOption{strconv.Itoa(j + 1), stringx.Clip(label, maxLabelBytes)})
		}
		arguments.Payload.Questions = append(arguments.Payload.Questions, asked)
	}
	if answer := r.CallTool(ctx, callID, AskTool, jsonx.Bytes(arguments)); !answer.OK {
		return "Your question could not be passed to a person, so decide for yourself and say what you assumed: " + answer.Text
	}
	return "Your question is in a person's inbox, and the answer does not come in this run. Finish what does not depend on it, " +
		"and then stop with no finish_task. You are started again with the answer."
}
