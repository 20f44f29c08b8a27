package notice

import (
	"context"
	"slices"
	"strings"

	"github.com/belay/belay/internal/allowlist"
	"github.com/belay/belay/internal/store"
)

// HostRequest is what a notice of the kind HostRefused asks for. It is stored as the notice's subject, so a host has one
// notice for each project, however many of its runs are refused.
type HostRequest struct {
	// OwnerID is the project whose hosts would get the rule, or the agent if the issue has no project.
	OwnerID string
	Rule    allowlist.Rule
}

// SubjectID is the subject of the request's notice.
func (h HostRequest) SubjectID() string { return h.OwnerID + "/" + h.Rule.String() }

// ParseHostRequest reads the subject of a notice of the kind HostRefused.
func ParseHostRequest(subjectID string) (HostRequest, error) {
	ownerID, entry, _ := strings.Cut(subjectID, "/")
	rule, err := allowlist.Parse(entry)
	return HostRequest{OwnerID: ownerID, Rule: rule}, err
}

// GrantedBy reports whether one of the rules allows all that the request asks for.
func (h HostRequest) GrantedBy(rules []allowlist.Rule) bool {
	return slices.ContainsFunc(rules, func(rule allowlist.Rule) bool {
		return rule.Matches(h.Rule.Target) && (h.Rule.PublicOnly || !rule.PublicOnly)
	})
}

// HostsChanged checks the new hosts of a project or an agent, and clears the notices that they answer.
func HostsChanged(ctx context.Context, tx *store.Tx, ownerID string, entries []string) error {
	rules, err := allowlist.ParseAll(entries)
	if err != nil || len(rules) == 0 {
		return err
	}
	subjects, err := tx.ListHostNoticeSubjects(ctx, ownerID+"/%")
	for _, subject := range subjects {
		if request, unreadable := ParseHostRequest(subject); err == nil && unreadable == nil && request.GrantedBy(rules) {
			err = Clear(ctx, tx, subject, HostRefused)
		}
	}
	return err
}
