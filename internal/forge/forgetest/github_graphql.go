package forgetest

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
)

type graphQLRequest struct {
	Query     string
	Variables struct {
		ID, Owner, Name string
		Number          int
	}
}

// serveGraphQL knows each of the client's operations by a field's name, and does not parse the query.
func (s *standIn) serveGraphQL(w http.ResponseWriter, r *http.Request) {
	var request graphQLRequest
	if json.NewDecoder(r.Body).Decode(&request) != nil {
		writeError(w, &apiError{status: http.StatusBadRequest, message: "Problems parsing JSON"})
		return
	}
	defer s.lock()()
	user, err := s.authenticate(r, false)
	if err != nil {
		writeError(w, err)
		return
	}
	var answer object
	switch {
	case strings.Contains(request.Query, "userContentEdits"):
		answer = s.editHistory(user, request)
	case strings.Contains(request.Query, "authorCanPushToRepository"):
		answer = s.reviewers(user, request)
	case strings.Contains(request.Query, "markPullRequestReadyForReview"):
		answer = s.setDraft(user, request.Variables.ID, "markPullRequestReadyForReview", false)
	case strings.Contains(request.Query, "convertPullRequestToDraft"):
		answer = s.setDraft(user, request.Variables.ID, "convertPullRequestToDraft", true)
	default:
		s.tb.Errorf("the GitHub stand-in does not know the operation %s", request.Query)
	}
	countRequest(w.Header(), user)
	writeJSON(w, http.StatusOK, answer)
}

func graphQLError(kind, message string) object {
	return object{"data": nil, "errors": []object{{"type": kind, "message": message}}}
}

func (s *standIn) editHistory(user *account, request graphQLRequest) object {
	repo, number := s.findRepo(request.Variables.Owner, request.Variables.Name), request.Variables.Number
	if repo == nil || repo.accessOf(user) == "" || number < 1 || number > len(repo.issues) {
		return graphQLError("NOT_FOUND", "Could not resolve to an issue or pull request.")
	}
	issue := repo.issues[number-1]
	node, edits := object{"__typename": "Issue", "title": issue.Title, "body": issue.Body, "lastEditedAt": nil}, []object{}
	if issue.pull != nil {
		node["__typename"] = "PullRequest"
	}
	if len(issue.revisions) > 1 {
		node["lastEditedAt"] = issue.revisions[len(issue.revisions)-1].at
		for _, revision := range slices.Backward(issue.revisions) {
			edit := object{"editedAt": revision.at, "deletedAt": nil, "diff": revision.body}
			if revision.deleted {
				edit["deletedAt"], edit["diff"] = now(), nil
			}
			edits = append(edits, edit)
		}
	}
	node["userContentEdits"] = object{"nodes": edits}
	return object{"data": object{"repository": object{"issueOrPullRequest": node}}}
}

func (s *standIn) reviewers(user *account, request graphQLRequest) object {
	repo, number := s.findRepo(request.Variables.Owner, request.Variables.Name), request.Variables.Number
	if repo == nil || repo.accessOf(user) == "" || number < 1 || number > len(repo.issues) || repo.issues[number-1].pull == nil {
		return graphQLError("NOT_FOUND", "Could not resolve to a PullRequest.")
	}
	nodes := []object{}
	for _, review := range repo.issues[number-1].pull.reviews {
		nodes = append(nodes, object{"author": object{"login": review.author.login}, "authorCanPushToRepository": repo.canPush(review.author)})
	}
	return object{"data": object{"repository": object{"pullRequest": object{"reviews": object{"nodes": nodes}}}}}
}

func (s *standIn) setDraft(user *account, id, mutation string, draft bool) object {
	for _, repo := range s.repos {
		for _, issue := range repo.issues {
			switch {
			case issue.pull == nil || nodeID("PR", issue.id) != id || repo.deleted:
				continue
			case !issue.mayEdit(user):
				return graphQLError("FORBIDDEN", "Resource not accessible")
			case !issue.open:
				return graphQLError("UNPROCESSABLE", "The pull request is closed")
			case draft && repo.noDrafts:
				return graphQLError("UNPROCESSABLE", noDrafts)
			}
			issue.pull.draft, issue.updated = draft, now()
			return object{"data": object{mutation: object{"clientMutationId": nil}}}
		}
	}
	return graphQLError("NOT_FOUND", "Could not resolve to a node with the global id of '"+id+"'")
}
