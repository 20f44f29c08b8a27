package api

import (
	"slices"
	"strings"
)

// Every operation belongs to a collection, which is the first part of its path after /api and any company. Each collection must
// be in one of these lists, or the server does not start. So a new one cannot show an agent other projects by an oversight.
var (
	// projectCollections hold entities that belong to a project. Their services look one up with Actor.VisibleInReach, and
	// filter lists by Actor.Reach.
	projectCollections = []string{
		"activity", "allowances", "approvals", "assets", "attachments", "budgets", "comments", "dependents", "evaluations", "inbox",
		"interactions", "issues", "notices", "projects", "replays", "routine-triggers", "routines", "runs", "usage",
	}
	// sharedCollections hold nothing of a project's work, or have a policy that lets no agent call them.
	sharedCollections = []string{
		"agents", "apply", "checkpoints", "companies", "connections", "connector-keys", "connector-runtimes", "connectors",
		"effective-prices", "export", "forges", "gc", "health", "oauth", "openapi.json", "prices", "ready", "runner-link", "runners",
		"secrets", "sign-in-links", "signing-key", "skills", "tokens", "users", "verify", "webhooks",
	}
)

// hasKnownReach reports whether the operation's collection is in one of the lists above.
func (op *operation) hasKnownReach() bool {
	path := strings.TrimPrefix(strings.TrimPrefix(op.path, "/api/companies/{companyId}/"), "/api/")
	collection, _, _ := strings.Cut(path, "/")
	return slices.Contains(projectCollections, collection) || slices.Contains(sharedCollections, collection)
}
