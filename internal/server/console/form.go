package console

import (
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/route"
)

// action is the API request that a form submits. console.js builds the request's JSON body from the form's controls. A PATCH
// sends only the fields that were changed. A PATCH or a PUT has the version that the page has read as its precondition.
type action struct {
	route.Target
	// next is the URL to go to after success. In it, {field} is replaced by that field of the response. If next is empty,
	// the browser stays on the page.
	next string
	// show names a field of the response, such as a new token, that is shown to the person only once.
	show    string
	confirm string
	// report names the response's fields whose text is shown to the person. If they are all empty, done is shown.
	report, done string
	// list makes the body an array, from controls named 0/…, 1/… and so on.
	list bool
	// autosave sends the form as soon as one of its controls changes.
	autosave bool
	// affected is the id of the entity whose dependents the confirmation names. For a DELETE it is the end of the path.
	affected string
}

func send[Body, Out any](r route.Request[Body, Out]) action { return action{Target: r.Target} }

func (a action) then(next string) action           { a.next = next; return a }
func (a action) showing(field string) action       { a.show = field; return a }
func (a action) confirming(question string) action { a.confirm = question; return a }
func (a action) saying(done string) action         { a.done = done; return a }
func (a action) asList() action                    { a.list = true; return a }

func (a action) onChange() action           { a.autosave = true; return a }
func (a action) affecting(id string) action { a.affected = id; return a }

func (a action) reporting(fields ...string) action { a.report = strings.Join(fields, " "); return a }

func (a action) url() string { return "/send/" + a.Method + a.URL() }

// dependentsURL returns where the script asks what depends on the action's entity, or "" if there is nothing to ask.
func (v *visit) dependentsURL(a action) string {
	if a.affected == "" && a.Method == http.MethodDelete {
		a.affected = path.Base(a.Path)
	}
	if a.affected == "" || v.company.ID == "" {
		return ""
	}
	return escaped("/dependents/%s/%s", v.company.ID, a.affected)
}

// allows reports whether the form for an action is shown to this person.
func (v *visit) allows(a action) bool { return v.may(a.Target) }

// The values of field.as, which tell console.js how to convert a control's value to JSON. By default the text is sent as a
// string, and omitted if it is empty.
const (
	// asText sends an empty text too, and asNullable sends null for it.
	asText     = "text"
	asNullable = "nullable"
	// asNumber sends a number, and asDollars sends dollars as millionths. In a PATCH an empty control sends null.
	asNumber  = "number"
	asDollars = "dollars"
	// asLines sends an array of the lines, and asWords an array split at commas and spaces.
	asLines = "lines"
	asWords = "words"
	// asItem adds a checked box's value to an array.
	asItem = "item"
	asJSON = "json"
	// asPairs sends an object, from lines of NAME=VALUE. pairsText writes them.
	asPairs = "pairs"
	// asSecret drops the line break at the end of a single line, as the command line does. No draft of it is kept.
	asSecret = "secret"
	// asZone fills an empty control with the browser's time zone.
	asZone = "zone"
	// asRemoval is a checkbox that leaves out all the controls whose names start with its own.
	asRemoval = "removal"
)

// field is a labelled control. Its name is a path into the JSON body, such as answers/0/text. A part of the path that comes
// from a user must be escaped with step.
type field struct {
	label, name, value string
	as                 string
	// kind is the input's type; text by default.
	kind              string
	hint, placeholder string
	required          bool
	// quiet hides the label from everyone but screen readers.
	quiet bool
	// rows is a textarea's height, and code gives it a monospace font.
	rows int
	code bool
}

type option struct{ value, label string }

// choices makes options whose labels are their values in words.
func choices[T ~string](values ...T) (options []option) {
	for _, value := range values {
		options = append(options, option{string(value), words(value)})
	}
	return options
}

// orNone puts an empty choice first.
func orNone(label string, options []option) []option {
	return slices.Concat([]option{{"", label}}, options)
}

// orMissing adds a choice for a value that is no longer among the options, so that a select shows it and can change it.
func orMissing(label, value string, options []option) []option {
	if value == "" || slices.ContainsFunc(options, func(o option) bool { return o.value == value }) {
		return options
	}
	return append(slices.Clip(options), option{value, label})
}

// step escapes text for use as one segment of a field's name, which is a path into the JSON body. The prefix ~2 keeps digits
// from being read as an array index.
func step(text string) string { return "~2" + strings.NewReplacer("~", "~0", "/", "~1").Replace(text) }
