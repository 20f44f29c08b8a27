package forge

import (
	"bytes"
	"encoding/json"
	"net/url"
	"strings"
)

// MarkerPrefix starts every text that Belay posts. Forges do not show the comment that it opens.
const MarkerPrefix = "<!-- belay:"

// IsMarked reports whether a text is by Belay, this one or a teammate's. It may be under a person's name.
func IsMarked(text string) bool { return strings.HasPrefix(text, MarkerPrefix) }

// hookEvent is the part of a webhook's body that says who caused it.
type hookEvent struct {
	// Zen is only in GitHub's ping.
	Zen    string `json:"zen"`
	Sender struct {
		ID   int64  `json:"id"`
		Type string `json:"type"`
	} `json:"sender"`
	Comment struct {
		Body string `json:"body"`
	} `json:"comment"`
	Review struct {
		Body    string `json:"body"`
		Content string `json:"content"`
	} `json:"review"`
}

// WhyNotAPerson says why a webhook should start no work, or is empty. It keeps Belay and other bots from waking each other for ever.
func WhyNotAPerson(body []byte) string {
	if form, err := url.ParseQuery(string(body)); err == nil && bytes.HasPrefix(body, []byte("payload=")) {
		body = []byte(form.Get("payload")) // GitHub's default content type
	}
	var event hookEvent
	_ = json.Unmarshal(body, &event) // any other body names no bot
	switch {
	case event.Zen != "":
		return "it is the forge's test of the webhook"
	case event.Sender.Type == "Bot" || event.Sender.ID < 0:
		return "a bot caused the event"
	case IsMarked(event.Comment.Body) || IsMarked(event.Review.Body+event.Review.Content):
		return "Belay's own comment caused the event"
	}
	return ""
}
