package forgetest

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	"github.com/belay/belay/internal/ptr"
)

// site is the stand-in's web address as the caller sees it. Its methods render GitHub's JSON, with every field that GitHub requires.
type site string

const longAgo = "2020-01-01T00:00:00Z"

// fields joins objects. A later one wins.
func fields(parts ...object) object {
	joined := object{}
	for _, part := range parts {
		maps.Copy(joined, part)
	}
	return joined
}

// each gives one value to all of the names, which are separated by spaces.
func each(value any, names string) object {
	result := object{}
	for name := range strings.FieldsSeq(names) {
		result[name] = value
	}
	return result
}

func nodeID(kind string, id int64) string { return fmt.Sprintf("%s_%d", kind, id) }

func (s site) identity(kind string, id int64) object {
	return object{"id": id, "node_id": nodeID(kind, id), "url": s.unused()}
}

// unused is the value of the links that a client has no reason to follow. Following one fails the test.
func (s site) unused() string { return string(s) + restPrefix + "/unused" }

// links makes an unused NAME_url field for each of the names.
func (s site) links(names string) object {
	return each(s.unused(), strings.Join(strings.Fields(names), "_url ")+"_url")
}

func (s site) hrefs(names string) object {
	return object{"_links": each(object{"href": s.unused()}, names)}
}

func (s site) user(a *account) object {
	kind := "User"
	if a.isBot() {
		kind = "Bot"
	}
	return fields(s.identity("U", a.id), object{"login": a.login, "type": kind, "site_admin": false, "gravatar_id": ""},
		s.links("avatar events followers following gists html organizations received_events repos starred subscriptions"))
}

func (s site) app(id int64, slug string) object {
	return fields(s.links("external html"), object{
		"id": id, "node_id": nodeID("A", id), "slug": slug, "name": slug, "owner": s.user(&account{id: 1, login: "github"}),
		"description": nil, "created_at": longAgo, "updated_at": longAgo, "permissions": object{}, "events": []string{},
	})
}

func (s site) repository(r *repository) object {
	return fields(s.identity("R", r.id),
		s.links(`archive assignees blobs branches clone collaborators comments commits compare contents contributors deployments downloads
			events forks git git_commits git_refs git_tags hooks issue_comment issue_events issues keys labels languages merges milestones
			notifications pulls releases ssh stargazers statuses subscribers subscription svn tags teams trees`),
		each(nil, "description homepage language license mirror_url"), each(longAgo, "created_at updated_at pushed_at"),
		each(0, "forks forks_count network_count open_issues open_issues_count size stargazers_count subscribers_count watchers watchers_count"),
		each(false, "disabled has_discussions has_downloads has_pages has_projects has_wiki"),
		object{
			"name": r.name, "full_name": r.fullName(), "owner": s.user(r.owner), "html_url": string(s) + "/" + r.fullName(),
			"private": r.private, "archived": r.archived, "fork": r.parent != nil, "has_issues": true, "default_branch": DefaultBranch,
		})
}

func (s site) issuePage(i *issue) string {
	section := "issues"
	if i.pull != nil {
		section = "pull"
	}
	return fmt.Sprintf("%s/%s/%s/%d", s, i.repo.fullName(), section, i.number)
}

func (s site) issue(i *issue) object {
	labels := []object{}
	for n, name := range i.labels {
		labels = append(labels, fields(s.identity("LA", int64(n+1)), each(nil, "archived_at archived_by"),
			object{"name": name, "description": "", "color": "cccccc", "default": false}))
	}
	result := fields(s.identity("I", i.id), s.links("comments events labels repository"), each(nil, "assignee milestone closed_at"), object{
		"number": i.number, "title": i.Title, "body": ptr.NonZero(i.Body), "user": s.user(i.author), "state": stateName(i.open),
		"labels": labels, "locked": false, "comments": len(i.comments), "html_url": s.issuePage(i), "author_association": "NONE",
		"created_at": i.created, "updated_at": i.updated,
	})
	if i.pull != nil {
		result["pull_request"] = fields(s.links("diff html patch"), object{"url": s.unused()})
	}
	return result
}

func (s site) event(e event) object {
	return fields(s.identity("E", e.id), each(nil, "commit_id commit_url performed_via_github_app"), e.details,
		object{"event": e.kind, "actor": s.user(e.actor), "created_at": e.at})
}

func (s site) written(c *comment, page, anchor string) object {
	return fields(s.identity("C", c.id), object{
		"body": c.body, "user": s.user(c.author), "author_association": "NONE", "html_url": fmt.Sprintf("%s#%s%d", page, anchor, c.id),
		"created_at": c.created, "updated_at": c.updated,
	})
}

func (s site) comment(i *issue, c *comment) object {
	return fields(s.written(c, s.issuePage(i), "issuecomment-"), s.links("issue"))
}

func (s site) branch(r *repository, name, commit string) object {
	result := object{"label": r.owner.login + ":" + name, "ref": name, "sha": commit, "user": s.user(r.owner), "repo": nil}
	if !r.deleted {
		result["repo"] = s.repository(r)
	}
	return result
}

// trialMerge stands for the commit that GitHub gives as merge_commit_sha before the merge.
const trialMerge = "1111111111111111111111111111111111111111"

func (s site) pull(i *issue) object {
	p := i.pull
	result := fields(s.issue(i), s.identity("PR", i.id), s.links("commits diff issue patch review_comment review_comments statuses"),
		s.hrefs("comments commits html issue review_comment review_comments self statuses"),
		each(nil, "auto_merge mergeable merged_at merged_by"), each(0, "additions changed_files commits deletions"),
		object{
			"head": s.branch(p.headRepo, p.head, p.headCommit), "base": s.branch(i.repo, p.base, p.baseCommit), "draft": p.draft,
			"merged": p.mergeCommit != "", "merge_commit_sha": cmp.Or(p.mergeCommit, trialMerge), "mergeable_state": "unknown",
			"maintainer_can_modify": false, "review_comments": len(p.lines),
		})
	delete(result, "pull_request")
	if p.mergeCommit != "" {
		result["merged_at"] = i.updated
	}
	return result
}

func (s site) review(i *issue, r *review) object {
	result := fields(s.written(&r.comment, s.issuePage(i), "pullrequestreview-"), s.links("pull_request"), s.hrefs("html pull_request"),
		object{"state": r.state, "commit_id": r.commit})
	if r.state != pendingReview {
		result["submitted_at"] = r.created
	}
	return result
}

func (s site) lineComment(i *issue, l *lineComment) object {
	side := "RIGHT"
	if l.Old {
		side = "LEFT"
	}
	result := fields(s.written(&l.comment, s.issuePage(i), "discussion_r"), s.links("pull_request"), s.hrefs("html pull_request self"), object{
		"pull_request_review_id": l.review.id, "path": l.Path, "diff_hunk": l.hunk, "side": side, "subject_type": "line",
		"commit_id": i.pull.headCommit, "original_commit_id": l.commit,
		"original_line": max(l.Line, 1), "original_start_line": ptr.NonZero(l.StartLine),
	})
	// After a push, the stand-in takes every comment for outdated.
	if l.commit == i.pull.headCommit {
		result["line"], result["start_line"] = max(l.Line, 1), ptr.NonZero(l.StartLine)
	}
	if l.Line == 0 {
		result["subject_type"] = "file"
	}
	if l.StartLine != 0 {
		result["start_side"] = side
	}
	if l.replyTo != 0 {
		result["in_reply_to_id"] = l.replyTo
	}
	return result
}

func (s site) status(one status) object {
	return fields(s.identity("SC", one.id), object{
		"context": one.context, "state": one.state, "description": ptr.NonZero(one.description), "target_url": ptr.NonZero(one.link),
		"creator": s.user(one.creator), "avatar_url": nil, "created_at": one.at, "updated_at": one.at,
	})
}

// progress is what a check run, its workflow run and its job share.
func (s site) progress(run checkRun) object {
	result := fields(s.identity("CR", run.id), object{
		"name": run.Name, "head_sha": run.commit, "html_url": fmt.Sprintf("%s/runs/%d", s, run.id),
		"status": "in_progress", "conclusion": ptr.NonZero(run.Conclusion), "started_at": run.at, "completed_at": nil,
	})
	if run.Conclusion != "" {
		result["status"], result["completed_at"] = "completed", run.at
	}
	return result
}

func (s site) checkRun(run checkRun) object {
	app, output := s.app(1, "github-actions"), fields(each(nil, "title summary text"), s.links("annotations"), each(0, "annotations_count"))
	if run.Workflow == 0 {
		app, output["summary"] = s.app(2, "other-ci"), run.Log
	}
	return fields(s.progress(run), each(nil, "details_url external_id"),
		object{"app": app, "output": output, "check_suite": object{"id": run.id}, "pull_requests": []object{}})
}

func (s site) workflowRun(r *repository, run checkRun) object {
	return fields(s.progress(run), s.links("artifacts cancel check_suite jobs logs rerun workflow"), each(nil, "head_branch head_commit"),
		each(s.repository(r), "repository head_repository"), each(run.at, "created_at updated_at"), object{
			"workflow_id": run.Workflow, "check_suite_id": run.id, "run_number": run.id, "event": "pull_request",
			"display_title": run.Name, "path": ".github/workflows/ci.yml", "pull_requests": []object{},
		})
}

func (s site) job(run checkRun) object {
	return fields(s.progress(run), s.links("check_run run"), object{"run_id": run.id, "labels": []string{}, "created_at": run.at},
		each(nil, "head_branch runner_group_id runner_group_name runner_id runner_name workflow_name"))
}
