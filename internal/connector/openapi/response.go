package openapi

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

const (
	anyOtherType   = "*/*;q=0.5"
	maxHeaderBytes = 8 << 10
)

// usefulHeaders say where an answer goes on, or when to ask again.
var usefulHeaders = regexp.MustCompile(`(?i)^(link|location|content-(location|range)|etag|retry-after|` +
	`(x-)?((next|prev|per)-)?page|(x-)?total(-count|-pages)?|(x-)?(next-)?(cursor|continuation(-token)?))$`)

// readResponses finds the media types to ask for, and the headers to pass on. A wrong reference there costs nothing more.
func (r *reader) readResponses(op *Operation, declared node) {
	mediaTypes := r.swaggerMediaTypes(declared, "produces")
	for status, listed := range declared.object("responses") {
		response, _ := r.follow(listed)
		op.responseHeaders = slices.AppendSeq(op.responseHeaders, maps.Keys(response.object("headers")))
		if strings.HasPrefix(status, "2") {
			mediaTypes = slices.AppendSeq(mediaTypes, maps.Keys(response.object("content")))
		}
	}
	mediaTypes = slices.DeleteFunc(mediaTypes, func(mediaType string) bool {
		return mediaType == "*/*" || !httpguts.ValidHeaderFieldValue(mediaType)
	})
	op.answerTypes = slices.Clone(mediaTypes)
	if len(mediaTypes) == 0 || slices.Contains(mediaTypes, mediaJSON) {
		mediaTypes = []string{mediaJSON}
	}
	slices.Sort(mediaTypes)
	op.accept = strings.Join(append(slices.Compact(mediaTypes), anyOtherType), ", ")
}

// declareAccept takes the default and the values of a parameter that the document declares for the Accept header.
func (op *Operation) declareAccept(preset any, values []any) {
	if text, ok := preset.(string); ok && httpguts.ValidHeaderFieldValue(text) {
		op.accept = text
	}
	for _, value := range values {
		op.answerTypes = append(op.answerTypes, textOf(value))
	}
}

// offerMediaTypes adds the arguments Accept and Content-Type where the document leaves a choice. Some name it only in words.
func (r *reader) offerMediaTypes(op *Operation) error {
	offer := func(header string, schema map[string]any, description string) error {
		return r.add(op, &input{field: field{name: header}, place: inHeader}, schema, description)
	}
	slices.Sort(op.answerTypes)
	if types := slices.Compact(op.answerTypes); len(types) > 1 || strings.Contains(op.Description, "media type") {
		description := strings.TrimSuffix("The media type to ask for, such as "+strings.Join(types, " or "), ", such as ")
		if err := offer("Accept", map[string]any{"type": "string"}, description); err != nil {
			return err
		}
	}
	if op.body == nil || len(op.body.choices) < 2 {
		return nil
	}
	return offer(contentTypeHeader, map[string]any{"type": "string", "enum": op.body.choices}, "By default "+op.body.mediaType)
}

// ResponseHeaders returns the headers of an answer that an agent gets: those that the document names, and those of paging
// and redirects. A cookie is a credential, and is never among them.
func (op *Operation) ResponseHeaders(header http.Header) map[string]string {
	passed, room := map[string]string{}, maxHeaderBytes
	for _, name := range slices.Sorted(maps.Keys(header)) {
		value := strings.ToValidUTF8(strings.Join(header[name], ", "), "?")
		declared := slices.ContainsFunc(op.responseHeaders, func(other string) bool { return strings.EqualFold(name, other) })
		if (usefulHeaders.MatchString(name) || declared && name != "Set-Cookie" && name != "Authorization") && len(value) <= room {
			passed[name], room = value, room-len(value)
		}
	}
	return passed
}
