package server_test

import (
	"bytes"
	"cmp"
	"maps"
	"mime/multipart"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/testenv/servertest"
)

// operation is one operation of the served OpenAPI document. Tests that loop over all of them cover a new route automatically.
type operation struct {
	servertest.JSON
	id, method, path, policy string
	public, upload           bool
	// body is the schema of its JSON body, if it takes one.
	body M
}

var pathParam = regexp.MustCompile(`\{\w+\}`)

func (op operation) pathWith(id string) string { return pathParam.ReplaceAllString(op.path, id) }

// operations lists reads and changes first, then deletions from the innermost route outwards.
func operations(t *testing.T, s *servertest.Server) (all []operation) {
	t.Helper()
	document := s.As("").Get("/api/openapi.json").OK()
	schemas := document.At("components.schemas").Value.(M)
	for path, item := range document.At("paths").Value.(M) {
		for method, value := range item.(M) {
			op := operation{JSON: servertest.Parse(t, servertest.Encode(value)), method: strings.ToUpper(method), path: path}
			op.id, op.policy, op.public = op.Text("operationId"), op.Text("x-call-policy"), value.(M)["security"] == nil
			if request, ok := value.(M)["requestBody"].(M); ok {
				plain, isJSON := request["content"].(M)["application/json"].(M)
				op.upload = !isJSON && request["content"].(M)["multipart/form-data"] != nil
				if isJSON {
					op.body = resolve(plain["schema"], schemas).(M)
				}
			}
			all = append(all, op)
		}
	}
	if len(all) < 100 {
		t.Fatalf("OpenAPI lists only %d operations", len(all))
	}
	rank := func(op operation) int {
		at := slices.IndexFunc([]string{
			"/api/issues/{id}", "/api/routines/{id}", "/api/assets/{assetId}", "/api/agents/{id}", "/api/users/{id}", "/api/companies/{companyId}",
		},
			func(last string) bool { return op.id == "DELETE "+last })
		return map[bool]int{true: 2 + at}[op.method == http.MethodDelete]
	}
	slices.SortFunc(all, func(a, b operation) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a.id, b.id)) })
	return all
}

func resolve(schema any, schemas M) any {
	node, isObject := schema.(M)
	if !isObject {
		return schema
	}
	if ref, ok := node["$ref"].(string); ok {
		return resolve(schemas[strings.TrimPrefix(ref, "#/components/schemas/")], schemas)
	}
	resolved := M{}
	for key, value := range node {
		resolved[key] = resolve(value, schemas)
	}
	return resolved
}

// exampleOf returns a minimal value that the schema accepts.
func exampleOf(schema M) any {
	if choices, ok := schema["enum"].([]any); ok {
		return choices[0]
	}
	switch schema["type"] {
	case "object":
		example := M{}
		required, _ := schema["required"].([]any)
		for _, name := range required {
			example[name.(string)] = exampleOf(schema["properties"].(M)[name.(string)].(M))
		}
		return example
	case "array":
		return []any{}
	case "integer":
		return 1
	default:
		return "New"
	}
}

func leastTeam() M {
	return M{"files": []M{{"path": "belay.yaml", "text": "version: 1\ncompany: {name: Acme}\n"}}}
}

// validBody is a body that passes the operation's validation.
func validBody(op operation) any {
	if body, special := map[string]any{
		"POST /api/companies/{companyId}/skills/import":  M{"source": "https://127.0.0.1:1/nothing.git"},
		"PUT /api/agents/{id}/instructions":              M{"files": M{"AGENTS.md": "New"}},
		"POST /api/routines/{id}/triggers":               M{"kind": "webhook"},
		"POST /api/companies/{companyId}/budgets":        M{"limitRuns": 1000},
		"POST /api/companies/{companyId}/webhooks":       M{"url": "https://hooks.invalid/", "enabled": false},
		"POST /api/companies/{companyId}/connector-keys": M{"name": "new", "publicKey": somePublicKey},
		"POST /api/companies/{companyId}/connections":    draftConnection("New"),
		"PUT /api/connections/{id}/credentials":          M{"values": M{"Authorization": "Bearer invented"}},
		"POST /api/companies/{companyId}/forges":         M{"name": "New", "kind": "gitea", "url": "https://new.invalid"},
		"POST /api/issues/{id}/attempts":                 M{"count": 2, "agentIds": []string{"New"}},
		"POST /api/apply":                                leastTeam(),
		"POST /api/companies/{companyId}/apply":          leastTeam(),
		askOperation:                                     confirmation(M{}),
	}[op.id]; special {
		return body
	}
	if op.body == nil {
		return nil
	}
	return exampleOf(op.body)
}

// send calls the operation with a valid body, or a file if it takes one.
func (op operation) send(caller servertest.Caller, path string) servertest.Reply {
	if !op.upload {
		return caller.Do(op.method, path, validBody(op))
	}
	var content bytes.Buffer
	form := multipart.NewWriter(&content)
	part, _ := form.CreateFormFile("file", "note.txt") // a buffer cannot fail
	_, _ = part.Write([]byte("A note."))
	_ = form.Close()
	return caller.With("Content-Type", form.FormDataContentType()).Do(op.method, path, &content)
}

// entityIDs holds the id of one entity of each kind in a company. The key is the path segment that precedes such an id in a route.
type entityIDs map[string]string

func createOneOfEach(t *testing.T, s *servertest.Server, in servertest.Company) entityIDs {
	t.Helper()
	things, person := createProjectWork(s, in, "Kept", nil), newPerson(s, in, "member")
	skill := s.Post(in.Path+"/skills/import", M{"source": skillFolder(t, "knots", "Tie knots")}).Created().At("skills.0")
	s.Post("/api/prices", M{"model": "kept", "inputMicros": 1, "outputMicros": 1}) // prices are shared by all companies
	maps.Copy(things, entityIDs{
		"prices":    s.Get("/api/prices").OK().Text("0.id"),
		"webhooks":  s.Post(in.Path+"/webhooks", M{"url": newReceiver(t).URL, "enabled": false}).Created().ID(),
		"companies": in.ID, "agents": in.Agent("Spare", nil).ID(), "projects": in.Project("Kept", nil).ID(),
		"users": person.id, "tokens": person.tokenID, "skills": skill.ID(), "versions": skill.Text("versionId"),
		"connections":        s.Post(in.Path+"/connections", draftConnection("Kept")).Created().ID(),
		"forges":             s.Post(in.Path+"/forges", M{"name": "Kept", "kind": "gitea", "url": "https://kept.invalid"}).Created().ID(),
		"runners":            s.Post(in.Path+"/runners", M{"name": "Kept"}).Created().ID(),
		"connectors":         s.Post(in.Path+"/connectors", M{"source": scriptConnector(t, "1.0.0", "")}).Created().ID(),
		"connector-runtimes": s.Post(in.Path+"/connector-runtimes", M{"name": "kept", "kind": "node", "path": fakeNode(t)}).Created().ID(),
		"connector-keys":     s.Post(in.Path+"/connector-keys", M{"name": "kept", "publicKey": somePublicKey}).Created().ID(),
		"secrets":            s.Post(in.Path+"/secrets", M{"key": "KEPT", "value": "value"}).Created().ID(),
	})
	return things
}

// createProjectWork creates one entity of each kind that belongs to a project. projectID may be nil. Their titles and texts
// hold the word name, and the agents that it creates for them do not.
func createProjectWork(s *servertest.Server, in servertest.Company, name string, projectID any) entityIDs {
	number := strconv.Itoa(len(in.List("agents").Items()))
	issue, p := in.PuppetAgent("Keeper"+number, nil).Start(name, M{"projectId": projectID})
	onIssue, idle := "/api/issues/"+issue.ID(), in.Agent("Idle"+number, M{"command": []string{"true"}}).ID()
	routine := s.Post(in.Path+"/routines", M{
		"title": name, "description": name + " text", "assigneeAgentId": idle, "projectId": projectID,
	}).Created()
	document := s.Put(onIssue+"/documents/plan", M{"body": name + " text"})
	thread := func(path, revisionID string) string {
		return s.Post(path+"/annotations", M{"baseRevisionId": revisionID, "body": "Why?", "selector": M{"quote": M{"exact": "text"}}}).Created().
			ID()
	}
	attachment := operation{method: http.MethodPost, upload: true}.send(s.Caller, in.Path+"/issues/"+issue.ID()+"/attachments").Created()
	ended := s.AwaitIssue(in.Issue(name+" and ended", M{"assigneeAgentId": idle, "projectId": projectID}).ID())
	replay := s.Post("/api/runs/"+in.List("runs?issueId="+ended.ID()).Text("0.id")+"/replays", M{}).Created()
	s.AwaitRun(replay.Text("trials.0.id"))
	inReview := in.Issue(name+" in review", M{"status": "in_review", "projectId": projectID})
	draftID := store.NewID()
	s.Tamper("INSERT INTO draft_comments VALUES ($1, $2, 'someone', '', '', 'a.txt', 1, 1, FALSE, '', $3, 1, '')", draftID, issue.ID(), name)
	evaluationID := in.Issue(name+" evaluated", M{"status": "done", "projectId": projectID}).ID()
	projectOf, _ := projectID.(string)
	s.Tamper("INSERT INTO evaluations VALUES ($1, $2, $3, 'finished', '', '', $4, 1, 1, 1, '', 0)", evaluationID, in.ID, projectOf,
		servertest.Encode(M{"change": name, "allowanceId": issue.Text("allowance.id")}))
	s.Tamper("INSERT INTO attempt_sets VALUES ($1, 'picked', '')", issue.ID())
	return entityIDs{
		"drafts": draftID, "evaluations": evaluationID,
		"issues": issue.ID(), "runs": p.RunID, "diff": p.RunID, "replays": replay.ID(), "routines": routine.ID(),
		"allowances":       issue.Text("allowance.id"),
		"notices":          in.List("inbox?issueId=" + inReview.ID()).Text("0.id"),
		"budgets":          s.Post(in.Path+"/budgets", M{"name": name, "limitRuns": 1000, "projectId": projectID}).Created().ID(),
		"interactions":     p.Call("request_human_input", whichRope()).OK().Text("interaction.id"),
		"approvals":        p.Call("hire_agent", M{"name": "Hired" + number, "reason": name}).OK().Text("approvalId"),
		"comments":         s.Post(onIssue+"/comments", M{"body": name}).Created().ID(),
		"routine-triggers": s.Post("/api/routines/"+routine.ID()+"/triggers", M{"kind": "webhook"}).Created().ID(),
		"documents":        "plan", "revisions": "1", "attachments": attachment.ID(), "assets": attachment.Text("assetId"),
		"issues/annotations":   thread(onIssue+"/documents/plan", document.Text("latestRevisionId")),
		"routines/annotations": thread("/api/routines/"+routine.ID()+"/description", routine.Text("latestRevisionId")),
	}
}

// idsFor returns the id for each parameter of the operation's path, in order.
func (f entityIDs) idsFor(t *testing.T, op operation) (ids []string) {
	t.Helper()
	segments := strings.Split(op.path, "/")
	for i, segment := range segments {
		if !pathParam.MatchString(segment) {
			continue
		}
		id := cmp.Or(f[segments[2]+"/"+segments[i-1]], f[segments[i-1]])
		if id == "" {
			t.Fatalf("there is nothing for %s of %s; add it to createOneOfEach, which has %v", segment, op.id, slices.Sorted(maps.Keys(f)))
		}
		ids = append(ids, id)
	}
	return ids
}

func (op operation) pathOf(ids []string) string {
	return pathParam.ReplaceAllStringFunc(op.path, func(string) (id string) {
		id, ids = ids[0], ids[1:]
		return id
	})
}

func (op operation) argumentsFor(ids []string) M {
	params := M{}
	for i, name := range pathParam.FindAllString(op.path, -1) {
		params[strings.Trim(name, "{}")] = ids[i]
	}
	return M{"operationId": op.id, "pathParams": params, "body": validBody(op)}
}
