package frontmatter_test

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/belay/belay/internal/control/skill/frontmatter"
)

const clean = "---\nname: deploy\ndescription: \"Use when: shipping café’s app\"\n---\nShip it.\n"

func header(lines string) string { return "---\n" + lines + "\n---\nShip it.\n" }

func described(value string) string { return header("name: deploy\ndescription: " + value) }

func encoded(e encoding.Encoding, text string) string {
	out, err := e.NewEncoder().String(text)
	if err != nil {
		panic(err)
	}
	return out
}

// savings holds one file in the forms in which different editors and shells save it.
var savings = map[string]string{
	"as it is":             clean,
	"byte order mark":      "\uFEFF" + clean,
	"two byte order marks": "\uFEFF\uFEFF" + clean,
	"CRLF":                 strings.ReplaceAll(clean, "\n", "\r\n"),
	"CRLF twice over":      strings.ReplaceAll(clean, "\n", "\r\r\n"),
	"CR":                   strings.ReplaceAll(clean, "\n", "\r"),
	"Ctrl-Z":               clean + "\x1a",
	"blank lines first":    "\n \n" + clean,
	"UTF-16LE":             encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), strings.ReplaceAll(clean, "\n", "\r\n")),
	"UTF-16BE":             encoded(unicode.UTF16(unicode.BigEndian, unicode.UseBOM), clean),
	"spaces after dashes":  strings.ReplaceAll(clean, "---", "--- \t"),
	"more dashes":          strings.ReplaceAll(clean, "---", "-----"),
	"dots to close":        strings.Replace(clean, "\n---", "\n...", 1),
}

var spellings = []struct{ name, file, description string }{
	{"unquoted colon", described("Use when: shipping"), "Use when: shipping"},
	{"colon at the end", described("Use when:"), "Use when:"},
	{"folded", described(">-\n  Use when:\n  shipping"), "Use when: shipping"},
	{"literal", described("|\n  One\n  ---\n  Two"), "One\n---\nTwo"},
	{"folded with spaces at the ends", described(">- \n  Use when: \n  shipping\t"), "Use when: shipping"},
	{"wrapped with a colon", described("Use it.\n  Examples: one,\n  two"), "Use it. Examples: one, two"},
	{"wrapped from the next line", described("\n  Use it\n  when: shipping"), "Use it when: shipping"},
	{"issue number", described("Fixes bug #12 and more"), "Fixes bug #12 and more"},
	{"rank", described("#1 tool for PDFs"), "#1 tool for PDFs"},
	{"glob with no anchor", described("Ships\nglobs: *ts"), "Ships"},
	{"comment", described("Ships # ask Pat"), "Ships"},
	{"comment below", described("Ships\n#license: MIT"), "Ships"},
	{"exclamation mark", described("!important ships"), "!important ships"},
	{"ampersand", described("&more ships"), "&more ships"},
	{"emphasis", described("*Always* ships"), "*Always* ships"},
	{"one bold word", described("**Ships**"), "**Ships**"},
	{"backtick", described("`ship` it"), "`ship` it"},
	{"at sign", described("@pat ships"), "@pat ships"},
	{"label in brackets", described("[beta] Ships"), "[beta] Ships"},
	{"quoted first word", described(`"Ship" means deploy`), `"Ship" means deploy`},
	{"curly quotes", described("“Ships”"), "Ships"},
	{"a number", described("1.10"), "1.10"},
	{"too long", described(strings.Repeat("é", 1100)), strings.Repeat("é", 1023) + "…"},
	{"tab after the colon", header("name:\tdeploy\ndescription:\tShips"), "Ships"},
	{"capitals", header("Name: deploy\nDESCRIPTION: Ships"), "Ships"},
	{"all indented", header("  name: deploy\n  description: Use when: shipping"), "Use when: shipping"},
	{"JSON", header(`{"name": "deploy", "description": "Ships"}`), "Ships"},
	{"no name", header("description: Ships"), "Ships"},
	{"a field twice alike", described("Ships\nname: deploy"), "Ships"},
	{"hint in brackets", described("Ships\nargument-hint: [env] [tag]\nglobs: *.go"), "Ships"},
	{"metadata that is text", described("Ships\nmetadata: none"), "Ships"},
	{"comment first", "<!-- Copyright\n---\nPat -->\n" + described("Ships"), "Ships"},
	{"heading first", "# Deploy\n\n" + described("Ships"), "Ships"},
}

var refusals = []struct {
	name, file string
	line       int
	cause      string
}{
	{"empty", "", 1, "does not start with front matter"},
	{"no dashes", "\nname: deploy\n", 2, "does not start with front matter"},
	{"never closed", "\n---\nname: deploy\n", 2, "never ends"},
	{"comment never closed", "\n<!-- Pat\n" + clean, 2, "comment"},
	{"no description", header("name: deploy"), 1, "no description"},
	{"blank description", described(`" "`), 3, "no description"},
	{"open quote", described(`"Ships`), 3, "never closes"},
	{"open bracket", header("name: [deploy\ndescription: Ships"), 2, "never closes"},
	{"folded with tabs", described(">\n\tUse when:\n\tshipping"), 4, "tab"},
	{"folded on one line", described(">- Use when: shipping"), 3, "not YAML"},
	{"quoted first and last", described(`"ship" or "deploy"`), 3, "inside its quotes"},
	{"quotes in quotes", described(`"Say "ship" twice"`), 3, "inside its quotes"},
	{"apostrophe in quotes", described(`'Pat's way'`), 3, "inside its quotes"},
	{"Windows path in quotes", described(`"Reads C:\Users\pat"`), 3, "inside its quotes"},
	{"no space", header("name:deploy\ndescription:Ships"), 2, "key: value"},
	{"no-break space", header("name:\u00A0deploy\ndescription:\u00A0Ships"), 2, "no-break space"},
	{"slips in metadata", described("Ships\nmetadata:\n\tnote: see: this\n\tauthor: @pat"), 5, "tab"},
	{"a tab among spaces", described("Ships\nmetadata:\n\tversion: one\n  draft: false"), 5, "tab"},
	{"fields in a code fence", header("```yaml\nname: deploy\ndescription: Ships\n```"), 2, "key: value"},
	{"file in a code fence", "```markdown\n" + described("Ships") + "```", 1, "does not start"},
	{"a colon in metadata", described("Ships\nmetadata:\n  note: see: this"), 5, "not YAML"},
	{"a list", described("[ships, boats]"), 3, "list"},
	{"fields", described("\n  Use when: shipping"), 3, "not a text"},
	{"stray line", described("Ships\nand more"), 4, "neither a field nor indented"},
	{"field under another", described("Ships\n  license: MIT"), 4, "indented under description"},
	{"two descriptions", "<!-- x -->\n" + described("One\ndescription: Two"), 5, "another value than on line 4"},
	{"name with a slash", header("description: Ships\nname: ../up"), 3, "cannot be a folder's name"},
	{"long name", header("description: Ships\nname: " + strings.Repeat("a", 65)), 3, "longer than 64"},
	{"escaped NUL", described(`"a\0b"`), 3, "control character"},
	{"colour code", described("\x1b[1mShips"), 3, "colour code"},
	{"binary", "---\nname: a\x00b\n", 2, "save it as UTF-8"},
	{"UTF-16 with no mark", encoded(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), clean), 1, "save it as UTF-8"},
	{"UTF-32", encoded(utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), clean), 1, "save it as UTF-8"},
	{"Windows-1250", encoded(charmap.Windows1250, described("Sprawdź błędy")), 3, "save it as UTF-8"},
	{"Windows-1252", encoded(charmap.Windows1252, described("café")), 3, "save it as UTF-8"},
	{"mixed encodings", described("café\nlicense: caf\xe9"), 4, "not UTF-8"},
	{"another code page", encoded(japanese.ShiftJIS, described("アプリを出荷する")), 3, "not UTF-8"},
}

func parse(t *testing.T, file string) *frontmatter.Document {
	t.Helper()
	d, err := frontmatter.Parse([]byte(file), "deploy")
	if err != nil {
		t.Fatal(err)
	}
	wantStrict(t, d)
	return d
}

// wantStrict checks that the text given to providers parses as strict YAML, which is how they read it.
func wantStrict(t *testing.T, d *frontmatter.Document) {
	t.Helper()
	rest, opened := strings.CutPrefix(d.Text(), "---\n")
	text, _, closed := strings.Cut(rest, "\n---\n")
	var fields struct{ Name, Description yaml.Node }
	err := yaml.Unmarshal([]byte(text+"\n"), &fields)
	if err != nil || !opened || !closed || !utf8.ValidString(d.Text()) || strings.ContainsAny(d.Text(), "\r\x00") {
		t.Fatalf("%q is not strictly valid: %v", d.Text(), err)
	}
	if fields.Name.Value != d.Name || fields.Name.ShortTag() != "!!str" ||
		!strings.Contains(fields.Description.Value, d.Description) || fields.Description.ShortTag() != "!!str" {
		t.Fatalf("%q does not say %q and %q", d.Text(), d.Name, d.Description)
	}
}

func TestEveryWayOfSavingGivesTheSameText(t *testing.T) {
	for name, file := range savings {
		t.Run(name, func(t *testing.T) {
			if d := parse(t, file); d.Text() != clean {
				t.Errorf("got %q", d.Text())
			}
		})
	}
}

func TestUsualSlipsAreReadAsTheyWereMeant(t *testing.T) {
	for _, c := range spellings {
		t.Run(c.name, func(t *testing.T) {
			if d := parse(t, c.file); d.Name != "deploy" || d.Description != c.description || !strings.HasSuffix(d.Body, "Ship it.\n") {
				t.Errorf("got %+v, want the description %q", d, c.description)
			}
		})
	}
}

func TestMendingKeepsOtherFieldsAndWhatCameFirst(t *testing.T) {
	d := parse(t, "<!-- MIT -->\n"+described("Use when: shipping\nallowed-tools: [Read, Bash]\nmetadata:\n  version: 1.10"))
	want := "---\nname: \"deploy\"\ndescription: \"Use when: shipping\"\nallowed-tools: " +
		"[Read, Bash]\nmetadata:\n  version: 1.10\n---\n<!-- MIT -->\nShip it.\n"
	if d.Text() != want || len(d.Warnings) != 1 || d.Warnings[0].Line != 4 {
		t.Errorf("got %q with %v", d.Text(), d.Warnings)
	}
}

func TestWhatIsAmbiguousIsRefusedWithItsLine(t *testing.T) {
	for _, c := range refusals {
		t.Run(c.name, func(t *testing.T) {
			d, err := frontmatter.Parse([]byte(c.file), "deploy")
			if p, _ := errors.AsType[frontmatter.Problem](err); p.Line != c.line || !strings.Contains(p.Cause, c.cause) {
				t.Errorf("got %+v and %v, want line %d and %q", d, err, c.line, c.cause)
			}
		})
	}
}

func FuzzParse(f *testing.F) {
	for _, file := range savings {
		f.Add(file)
	}
	for _, c := range spellings {
		f.Add(c.file)
	}
	for _, c := range refusals {
		f.Add(c.file)
	}
	f.Fuzz(func(t *testing.T, file string) {
		d, err := frontmatter.Parse([]byte(file), "deploy")
		if err != nil {
			if p, _ := errors.AsType[frontmatter.Problem](err); p.Line < 1 || p.Cause == "" {
				t.Fatalf("the error %q has no line", err)
			}
			return
		}
		wantStrict(t, d)
		if again := parse(t, d.Text()); again.Name != d.Name || again.Description != d.Description {
			t.Fatalf("%q reads back as %+v", d.Text(), again)
		}
	})
}

func TestValidYAMLThatIsProbablyNotMeantGetsAWarning(t *testing.T) {
	for file, line := range map[string]int{
		described(`"Paths like C:\new\table"`):                    3,
		described("Ships\n\n# Title\n\nImportant: not on Friday"): 5,
		described(`"Paths like C:\\new"`):                         0,
		described("Ships\n\n# optional\nlicense: MIT"):            0,
	} {
		document, err := frontmatter.Parse([]byte(file), "deploy")
		if err != nil || len(document.Warnings) != min(line, 1) || line > 0 && document.Warnings[0].Line != line {
			t.Errorf("%q: got %+v, %v; want a warning at line %d, or none for 0", file, document, err, line)
		}
	}
}
