package egress

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"

	strict "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay/belay/internal/wire"
)

// protocol is a vendor's form of a model call.
type protocol int

const (
	// free calls list models or count tokens, and cost nothing.
	free protocol = iota
	responses
	chatCompletions
	messages
	gemini
)

// The patterns match a path below the endpoint's own, which may lack the API's version.
const (
	versionPattern = `^(?:/v\d\w*)?`
	modelPattern   = `/models/(\w[\w.@-]*)`
)

var (
	geminiPath = regexp.MustCompile(versionPattern + modelPattern +
		`:(?:generateContent|streamGenerateContent|embedContent|batchEmbedContents)$`)
	postPaths = map[protocol]*regexp.Regexp{
		responses:       regexp.MustCompile(versionPattern + `(?:/responses(?:/compact)?|/alpha/search)$`),
		chatCompletions: regexp.MustCompile(versionPattern + `(?:/openai)?/(?:chat/completions|completions|embeddings)$`),
		messages:        regexp.MustCompile(versionPattern + `/messages$`),
		gemini:          geminiPath,
		free: regexp.MustCompile(versionPattern + `(?:/messages/count_tokens|/responses/input_tokens|` +
			modelPattern + `:countTokens)$`),
	}
	listPath = regexp.MustCompile(versionPattern + `(?:/models|` + modelPattern + `)$`)
)

// protocolOf returns the protocol of a request, or false if it is not a model call.
func protocolOf(method, path string) (protocol, bool) {
	if method == http.MethodGet {
		return free, listPath.MatchString(path)
	}
	for spoken, pattern := range postPaths {
		if method == http.MethodPost && pattern.MatchString(path) {
			return spoken, true
		}
	}
	return free, false
}

// answerPart is a whole answer, or one event of a stream, with the places where the protocols report usage.
type answerPart struct {
	Usage    *tokenCounts `json:"usage"`
	Metadata *tokenCounts `json:"usageMetadata"`
	Response struct {
		Usage *tokenCounts `json:"usage"`
	} `json:"response"`
	// Message is the opening event of a Messages stream, whose counts cover only the input.
	Message struct {
		Usage *tokenCounts `json:"usage"`
	} `json:"message"`
	Choices []json.RawMessage `json:"choices"`
}

func (p answerPart) counts() *tokenCounts {
	return cmp.Or(p.Usage, p.Metadata, p.Response.Usage, p.Message.Usage)
}

// tokenCounts has the fields of every protocol's usage object.
type tokenCounts struct {
	// Responses and Messages.
	Input         int64        `json:"input_tokens"`
	Output        int64        `json:"output_tokens"`
	InputDetails  tokenDetails `json:"input_tokens_details"`
	OutputDetails tokenDetails `json:"output_tokens_details"`
	CacheRead     int64        `json:"cache_read_input_tokens"`
	CacheWrite    int64        `json:"cache_creation_input_tokens"`

	// Chat Completions.
	Prompt            int64        `json:"prompt_tokens"`
	Completion        int64        `json:"completion_tokens"`
	PromptDetails     tokenDetails `json:"prompt_tokens_details"`
	CompletionDetails tokenDetails `json:"completion_tokens_details"`

	// Gemini.
	GeminiPrompt     int64 `json:"promptTokenCount"`
	GeminiToolPrompt int64 `json:"toolUsePromptTokenCount"`
	GeminiCached     int64 `json:"cachedContentTokenCount"`
	GeminiCandidates int64 `json:"candidatesTokenCount"`
	GeminiThoughts   int64 `json:"thoughtsTokenCount"`
}

type tokenDetails struct {
	Cached     int64 `json:"cached_tokens"`
	CacheWrite int64 `json:"cache_write_tokens"`
	Reasoning  int64 `json:"reasoning_tokens"`
}

// usage converts the counts to Belay's, in which cached tokens are part of the input and reasoning is part of the output.
func (c tokenCounts) usage(spoken protocol) wire.Usage {
	openAI := func(input, output int64, in, out tokenDetails) wire.Usage {
		return wire.Usage{
			InputTokens: input, CachedInputTokens: in.Cached, CacheWriteTokens: in.CacheWrite,
			OutputTokens: output, ReasoningTokens: out.Reasoning,
		}
	}
	switch spoken {
	case responses:
		return openAI(c.Input, c.Output, c.InputDetails, c.OutputDetails)
	case chatCompletions:
		return openAI(c.Prompt, c.Completion, c.PromptDetails, c.CompletionDetails)
	case messages:
		return wire.Usage{
			InputTokens: c.Input + c.CacheRead + c.CacheWrite, CachedInputTokens: c.CacheRead, CacheWriteTokens: c.CacheWrite,
			OutputTokens: c.Output,
		}
	case gemini:
		return wire.Usage{
			InputTokens: c.GeminiPrompt + c.GeminiToolPrompt, CachedInputTokens: c.GeminiCached,
			OutputTokens: c.GeminiCandidates + c.GeminiThoughts, ReasoningTokens: c.GeminiThoughts,
		}
	case free:
	}
	return wire.Usage{}
}

// askForUsage changes a streaming Chat Completions request so that its answer reports usage, which it does only if
// asked. It returns false, and the same request, if there is nothing to change.
func askForUsage(request []byte) (changed []byte, asked bool) {
	const optionsField, usageOption = "stream_options", "include_usage"
	var fields, options map[string]json.RawMessage
	if json.Unmarshal(request, &fields) != nil || string(fields["stream"]) != "true" {
		return request, false
	}
	if json.Unmarshal(fields[optionsField], &options) != nil || options == nil {
		options = map[string]json.RawMessage{}
	}
	if string(options[usageOption]) == "true" {
		return request, false
	}
	options[usageOption] = json.RawMessage("true")
	fields[optionsField], _ = json.Marshal(options) // what was decoded encodes
	changed, _ = json.Marshal(fields)
	return changed, true
}

// asksForBackground reports whether a Responses request wants to be answered at once, and carried out later.
func asksForBackground(request []byte) bool {
	var asked struct {
		// Background takes any type, so that a first value of a wrong one does not hide a second.
		Background jsontext.Value `json:"background"`
	}
	// As for the model's name, this decoder takes no other spelling of the field.
	_ = strict.Unmarshal(request, &asked, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return string(asked.Background) == "true"
}

// isErrorEvent reports whether an event of a stream says that the call has failed.
func isErrorEvent(data []byte) bool {
	var event struct {
		Type  string    `json:"type"`
		Error *struct{} `json:"error"`
	}
	_ = json.Unmarshal(data, &event) // a field of another type leaves the others usable
	return event.Type == "error" || event.Type == "response.failed" || event.Error != nil
}
