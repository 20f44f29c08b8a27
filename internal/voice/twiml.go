package voice

import (
	"encoding/xml"
	"strings"
	"unicode"
)

// MaxTwiML is the most characters of TwiML that Twilio takes with a new call.
const MaxTwiML = 4000

// Script is one turn of a call. Its lines are plain text, whatever they hold.
type Script struct {
	// Say is spoken first, and cannot be interrupted.
	Say []string
	// Gather, if set, then waits for the person. Without it the call ends.
	Gather *Gather
}

// Gather speaks a prompt, and posts what the person presses or says to Action. Silence is posted too.
type Gather struct {
	Prompt []string
	Action string
	Speech bool
	// OneKey posts the first key at once. Otherwise the keys end with #, or with a pause.
	OneKey bool
}

type response struct {
	XMLName xml.Name  `xml:"Response"`
	Say     string    `xml:"Say,omitempty"`
	Gather  *gather   `xml:"Gather"`
	Hangup  *struct{} `xml:"Hangup"`
}

type gather struct {
	Input         string `xml:"input,attr"`
	Action        string `xml:"action,attr"`
	Method        string `xml:"method,attr"`
	OnSilence     bool   `xml:"actionOnEmptyResult,attr"`
	Timeout       int    `xml:"timeout,attr"`
	SpeechTimeout int    `xml:"speechTimeout,attr,omitempty"`
	NumDigits     int    `xml:"numDigits,attr,omitempty"`
	Say           string `xml:"Say"`
}

// TwiML renders the script. If it would be over MaxTwiML, the longest lines are cut short, so that every line is still heard.
func (s Script) TwiML() string {
	for lineLimit := MaxTwiML; ; lineLimit = lineLimit * 9 / 10 {
		if rendered := s.render(lineLimit); len(rendered) <= MaxTwiML || lineLimit == 0 {
			return rendered
		}
	}
}

func (s Script) render(lineLimit int) string {
	document := response{Say: spoken(s.Say, lineLimit), Hangup: &struct{}{}}
	if g := s.Gather; g != nil {
		document.Gather = &gather{Input: "dtmf", Action: g.Action, Method: "POST", OnSilence: true, Timeout: 8, Say: spoken(g.Prompt, lineLimit)}
		if g.Speech {
			document.Gather.Input, document.Gather.SpeechTimeout = "dtmf speech", 2
		}
		if g.OneKey {
			document.Gather.NumDigits = 1
		}
	}
	rendered, _ := xml.Marshal(document) // strings and numbers always encode
	return string(rendered)
}

// spoken joins lines into sentences, each of at most lineLimit characters and a note that it was cut.
func spoken(lines []string, lineLimit int) string {
	var sentences []string
	for _, line := range lines {
		line = strings.Join(strings.FieldsFunc(line, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
		if line == "" {
			continue
		}
		if characters := []rune(line); len(characters) > lineLimit {
			line = string(characters[:lineLimit]) + ", cut short"
		}
		if !strings.ContainsAny(line[len(line)-1:], ".?!:") {
			line += "."
		}
		sentences = append(sentences, line)
	}
	return strings.Join(sentences, " ")
}
