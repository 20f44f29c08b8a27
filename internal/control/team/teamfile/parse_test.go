package teamfile

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/jsonx"
)

const header = "version: 1\ncompany: {name: Acme}\n"

const plain = header + `agents:
  - name: Bo
    model: small
    timeoutSeconds: 60
    env: {A: b}
  - name: Cy
    model: large
    timeoutSeconds: 60
    env: {A: b}
routines:
  - title: Inspect
    assignee: Bo
    description: |
      One
      Two
`

func read(t testing.TB, text string) string {
	t.Helper()
	d := Parse(Name, []byte(text))
	if err := d.Err(); err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return jsonx.Encode(d.Team)
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	for name, text := range map[string]string{
		"a BOM": "\uFEFF" + plain, "CRLF": strings.ReplaceAll(plain, "\n", "\r\n"), "UTF-16": utf16,
		"a BOM, a comment and CRLF": strings.ReplaceAll("\uFEFF# Ours\n"+plain, "\n", "\r\n"),
		"comments":                  "# Ours\n" + strings.ReplaceAll(plain, "60\n", "60 # a minute\n# More\n"),
		"document markers":          "---\n" + plain + "...\n---\n",
		"keys with no value":        plain + "skills:\nbudgets: null\n",
		"other spellings":           strings.NewReplacer("assignee: Bo", "assignee: ' bo'", "60", "6e1").Replace(plain),
		"anchors and merge keys": header + `x-env: &env {A: b}
x-quick: &quick {timeoutSeconds: 60, model: large}
agents:
  - &bo
    <<: [*quick, {timeoutSeconds: 5}]
    name: &name Bo
    model: small
    env: *env
  - {model: large, <<: *bo, name: Cy}
routines: [{title: Inspect, assignee: *name, description: "One\nTwo\n"}]
`,
	} {
		if got, want := read(t, text), read(t, plain); got != want {
			t.Errorf("with %s it reads as\n%s\nwant\n%s", name, got, want)
		}
	}
}

func TestAProblemGivesItsLineAndTheNearestName(t *testing.T) {
	for _, test := range []struct{ text, want string }{
		{"agnets: []", `3: unknown key "agnets" in the file; the nearest is "agents"`},
		{"agents:\n- namme: Bo", `4: unknown key "namme" in an entry of agents; the nearest is "name"`},
		{"agents:\n- name: Bo\n  timeout: 5", `5: unknown key "timeout" in an entry of agents; the nearest is "timeoutSeconds"`},
		{"agents:\n- name: Bo\n  provider: claud", `5: provider must be one of codex, claude, acp, command; the nearest is "claude"`},
		{"agents:\n- name: Bo\n  model: 4.10", `5: model must be text; put it in quotes`},
		{"agents:\n- name: Bo\n  timeoutSeconds: 010", `5: timeoutSeconds must be a whole number`},
		{"agents:\n- name: Bo\n  timeoutSeconds: 1.000", `5: timeoutSeconds must be a whole number`},
		{"agents:\n- name: Bo\n  timeoutSeconds: 0", `5: timeoutSeconds: expected number >= 1`},
		{"agents:\n- name: Bo\n  apiTools: no", `5: apiTools must be true or false`},
		{"agents:\n- name: Bo\n  command: ./run.sh", `5: command must be a list`},
		{"agents:\n- name: Bo\n  env: {A: {secrit: B}}", `5: unknown key "secrit" in env.A; the nearest is "secret"`},
		{"agents:\n- name: Bo\n  env: {A: !secret B}", `5: env.A has the tag !secret`},
		{"agents:\n- name: Bo\n  role: \"a\\0\"", `5: role holds a NUL`},
		{"agents:\n- name: Bo\n  name: Cy", `5: the key "name" is at line 4 already`},
		{"agents:\n- name: Bo\n- name: bo", `5: the agent "bo" is at line 4 already`},
		{"agents:\n  Bo: {model: small}", `4: agents must be a list; start each entry with "- "`},
		{"agents:\n- model: small", `4: an entry of agents lacks the key "name"`},
		{"agents:\n- name: Robin\n- {name: Cy, reportsTo: Robn}", `5: the file has no agent "Robn"; the nearest is "Robin"`},
		{"agents:\n- {name: Bo, reportsTo: Bo}", `4: reportsTo would make Bo its own manager`},
		{"agents:\n- name: Bo\n  instructions: {file: ../a.md}", `5: the path "../a.md" must lead to something inside`},
		{"agents:\n\t- name: Bo", `4: this is not valid YAML: found character that cannot start any token; indent with spaces`},
		{"agents:\n- <<: *base", `4: this is not valid YAML: unknown anchor 'base'`},
		{"agents:\n- name: B\xe9", `4: this is not UTF-8 text; save it as UTF-8`},
		{"agents:\u00a0\n  - name: Bo", `3: this is not valid YAML: a no-break space`},
		{"---\nagents: []", `3: a second YAML document`},
		{"routines: [{title: A, assigneeAgentId: B}]", `3: unknown key "assigneeAgentId" in an entry of routines; the nearest is "assignee"`},
		{"skills: [{key: a, source: ./a}]", `3: source is a whole URL or an absolute path; for files beside this one, write folder`},
		{"skills: [{key: a, source: 'https://u:p@git.invalid/a'}]", `3: source holds credentials`},
		{"skills: [{key: knots, folder: k}]\nagents: [{name: Bo, skills: [knot]}]", `4: the file has no skill "knot"; the nearest is "knots"`},
		{
			"skills: [{key: k, folder: k, versions: [{name: v1, folder: j}]}]\nagents: [{name: Bo, skills: [{key: k, version: v2}]}]",
			`4: the file has no version of k named "v2"; the nearest is "v1"`,
		},
	} {
		err := Parse(Name, []byte(header+test.text)).Err()
		if err == nil || !strings.HasPrefix(err.Error(), "belay.yaml:"+test.want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s\ngives %v\nwant only %s", test.text, err, test.want)
		}
	}
	for text, want := range map[string]string{
		"version: 2\ncompany: {name: A}": "newer Belay", "```yaml\n" + header + "```\n": "Markdown fence", "": "the file is empty",
		"version: 1\ncompany: {name: A, issuePrefix: A.}": "up to 10 ASCII letters",
	} {
		if err := Parse(Name, []byte(text)).Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %s", text, err, want)
		}
	}
}

func TestAliasesCannotExpandWithoutBound(t *testing.T) {
	merges := header + "x-0: &m0 {model: small}\n"
	for i := 1; i < 30; i++ {
		merges += fmt.Sprintf("x-%d: &m%[1]d {<<: [*m%d, *m%[2]d, *m%[2]d]}\n", i, i-1)
	}
	for name, text := range map[string]string{
		"merges": merges + "agents: [{<<: *m29, name: Bo}]",
		"a loop": header + "agents: [&a {name: Bo, <<: *a}]",
		"texts":  header + "x-t: &t " + strings.Repeat("a", 1<<20) + "\nsecrets: [" + strings.Repeat("*t, ", 100) + "]",
	} {
		if err := Parse(Name, []byte(text)).Err(); err == nil || !strings.Contains(err.Error(), "aliases repeat too much") {
			t.Errorf("%s: %.200v", name, err)
		}
	}
}

func TestAnyTextSurvivesEncoding(t *testing.T) {
	pieces := []string{
		" ", "\n", "\r", "\t", "#", ": ", "- ", "'", `"`, "\\", "a", "1", "null", "yes", "<<",
		"é", "\u0085", "\u2028", "\uFEFF", "\x7f", "😀", "---", "2026-01-02", "|", "[", ",",
	}
	rapid.Check(t, func(rt *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 6).Draw(rt, "text"), "")
		team := Team{
			Version: Version, Company: org.CompanyDraft{Name: "Acme"}, Projects: []issue.ProjectDraft{{Name: "Wall"}}, Agents: make([]Agent, 1),
		}
		team.Projects[0].Description = &text
		team.Agents[0].Name, team.Agents[0].Command, team.Agents[0].RunnerLabels = "Bo", &[]string{"sh", text}, &map[string]string{text: text}
		encoded, err := Encode(team, "A comment")
		if d := Parse(Name, encoded); err != nil || d.Err() != nil || jsonx.Encode(d.Team) != jsonx.Encode(team) {
			rt.Fatalf("%q came back changed (%v, %v):\n%s", text, err, d.Err(), encoded)
		}
	})
}

func TestTheCommittedSchemaIsThatOfTheTypes(t *testing.T) {
	committed, _ := os.ReadFile("../../../../docs/belay.schema.json")
	if schema, err := Schema(); err != nil || string(schema) != string(committed) {
		t.Errorf("docs/belay.schema.json is out of date (%v); run make generate", err)
	}
}
