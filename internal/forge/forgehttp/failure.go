package forgehttp

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"unicode"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/stringx"
)

const (
	maxRefusalBytes = 64 << 10
	maxMessageBytes = 600
)

// Errorf returns a *forge.Error whose message is on one line.
func Errorf(cause forge.Cause, format string, args ...any) error {
	return &forge.Error{Cause: cause, Message: oneLine(fmt.Sprintf(format, args...))}
}

func oneLine(text string) string {
	words := strings.FieldsFunc(stringx.Storable(text), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	return stringx.Clip(strings.Join(words, " "), maxMessageBytes)
}

// Failure returns the *forge.Error that an API library has wrapped. Any other error means that the library could not read the answer.
func Failure(err error) error {
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*forge.Error](err); ok {
		return failure
	}
	return Errorf(forge.Unavailable, "the forge gave no usable answer: %v", err)
}

// Says reports whether err is a refusal that has these words, which are given in lower case.
func Says(err error, words string) bool {
	return forge.Is(err, forge.Refused) && strings.Contains(strings.ToLower(err.Error()), words)
}

func noAnswer(request *http.Request, err error) error {
	return Errorf(forge.Unavailable, "no answer to %s: %v", describe(request), err)
}

// refusal reads and closes an answer that is not a success.
func (s *Server) refusal(request *http.Request, response *http.Response, authorization string) error {
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusalBytes)) // the status says enough without it
	words := wordsOf(body)
	if words == "" {
		words = http.StatusText(response.StatusCode)
	}
	if _, secret, _ := strings.Cut(authorization, " "); secret != "" {
		words = strings.ReplaceAll(words, secret, "***")
	}
	message := fmt.Sprintf("%s (%d for %s)", stringx.Clip(stringx.Storable(words), maxMessageBytes/2), response.StatusCode, describe(request))
	switch {
	case !s.isOrigin(request.URL) && causeOf(response.StatusCode) != forge.NotFound:
		return Errorf(forge.Unavailable, "%s", message) // another host's refusal says nothing about the credential
	case isRateLimit(response, words):
		return s.Limit(response.Header, message)
	}
	return Errorf(causeOf(response.StatusCode), "%s", message)
}

func causeOf(status int) forge.Cause {
	switch status {
	case http.StatusUnauthorized:
		return forge.Unauthorized
	case http.StatusForbidden, http.StatusLocked, http.StatusUnavailableForLegalReasons:
		return forge.Forbidden
	case http.StatusNotFound, http.StatusGone:
		return forge.NotFound
	case http.StatusRequestTimeout:
		return forge.Unavailable
	}
	if status >= http.StatusBadRequest && status < http.StatusInternalServerError {
		return forge.Refused
	}
	return forge.Unavailable
}

// wordsOf returns the message and details of an error in GitHub's or Gitea's JSON, or a plain text. It drops a web page.
func wordsOf(body []byte) string {
	var answer struct {
		Message string
		Errors  []json.RawMessage
	}
	if json.Unmarshal(body, &answer) != nil && answer.Message == "" {
		if text := strings.TrimSpace(string(body)); !strings.HasPrefix(text, "<") {
			return text
		}
		return ""
	}
	words := answer.Message
	for _, raw := range answer.Errors {
		var detail struct{ Message, Field, Code string }
		if json.Unmarshal(raw, &detail) != nil {
			_ = json.Unmarshal(raw, &detail.Message) // a detail is an object or a string
		}
		if detail.Message == "" {
			detail.Message = strings.TrimSpace(detail.Field + " " + detail.Code)
		}
		if detail.Message != "" {
			words += ": " + detail.Message
		}
	}
	return strings.TrimPrefix(words, ": ")
}
