package pull

import (
	"cmp"
	"context"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// DefaultLabel is the label that starts a task, and the name to mention where the forge's account is a person's.
const DefaultLabel = "belay"

// Forge is a GitHub, Gitea or Forgejo that the company's repositories are on.
type Forge struct {
	ID               string     `json:"id"`
	CompanyID        string     `json:"companyId"`
	Name             string     `json:"name"`
	Kind             forge.Kind `json:"kind" enum:"github,gitea"`
	URL              string     `json:"url"`
	CredentialPolicy string     `json:"credentialPolicy" enum:"shared,per_user,per_agent"`
	Account          string     `json:"account" doc:"The login of the forge's own credential; empty if it has none"`
	AgentID          *string    `json:"agentId" doc:"Who gets the tasks that people start on the forge. With null, they start none"`
	Label            string     `json:"label"`
	Mention          string     `json:"mention" doc:"As it was set; empty for the default"`
	AnswersTo        string     `json:"answersTo" doc:"The name whose mention starts a task"`
	WebhookSecret    string     `json:"webhookSecret,omitempty" doc:"Shown once, when it is made"`
	CreatedAt        time.Time  `json:"createdAt"`
	UpdatedAt        time.Time  `json:"updatedAt"`
}

// ForReceipt removes the webhook's secret, so that a receipt does not store it and a repeated request does not show it.
func (f Forge) ForReceipt() any {
	f.WebhookSecret = ""
	return f
}

// ForgeHost holds the settings that say where the server sends requests. Only the operator may set them.
type ForgeHost struct {
	Kind *forge.Kind `json:"kind,omitempty" enum:"github,gitea" doc:"gitea is also for Forgejo. By default from the name or the URL"`
	URL  *string     `json:"url,omitempty" maxLength:"2000" doc:"Its web address; https://github.com by default. Another one forgets every credential"`
}

// ForgeFields holds the fields that ForgeDraft and ForgePatch share.
type ForgeFields struct {
	ForgeHost
	CredentialPolicy *string `json:"credentialPolicy,omitempty" enum:"shared,per_user,per_agent" doc:"Whose account pushes and opens a pull request"`
	Label            *string `json:"label,omitempty" maxLength:"50" doc:"The label that starts a task; belay by default"`
	Mention          *string `json:"mention,omitempty" maxLength:"100" doc:"The name whose mention starts a task. By default the account's, if that is a bot's, else belay"`
}

// ForgeDraft is a forge to add.
type ForgeDraft struct {
	Name string `json:"name" minLength:"1" maxLength:"100"`
	ForgeFields
	AgentID    jsonx.Clearable   `json:"agentId,omitzero" doc:"Who gets the tasks that people start on the forge"`
	Credential *forge.Credential `json:"credential,omitempty" doc:"The caller's own under per_user, and otherwise the forge's. It is tried first"`
}

// ForgePatch changes only the fields that are set.
type ForgePatch struct {
	Name *string `json:"name,omitempty" minLength:"1" maxLength:"100"`
	ForgeFields
	AgentID jsonx.Clearable `json:"agentId,omitzero"`
}

// CreateForge adds a forge. With a credential that the forge does not accept, it adds nothing.
func (s *Service) CreateForge(ctx context.Context, actor control.Actor, companyID string, in ForgeDraft) (Forge, error) {
	if err := actor.RequireCompany(ctx, s.Store, companyID); err != nil {
		return Forge{}, err
	}
	if err := actor.RequireOperator("add a forge"); err != nil {
		return Forge{}, err
	}
	row, err := NewForge(companyID, in)
	var login string
	if err == nil && in.Credential != nil {
		login, err = tryCredential(ctx, row, in.Credential)
	}
	if err != nil {
		return Forge{}, err
	}
	return control.Write(ctx, s.Store, actor, companyID, func(ctx context.Context, tx *store.Tx) (Forge, error) {
		if err := AddForge(ctx, tx, actor, &row); err != nil {
			return Forge{}, err
		}
		if in.Credential != nil {
			var owner string
			if row.CredentialPolicy == connection.PerUser {
				owner = actor.UserID
			}
			if err := s.saveCredential(ctx, tx, actor, row, owner, login, *in.Credential); err != nil {
				return Forge{}, err
			}
		}
		return viewForge(ctx, tx.Queries, row)
	})
}

// NewForge checks a draft and fills in its defaults. It stores nothing.
func NewForge(companyID string, in ForgeDraft) (db.Forge, error) {
	row := db.Forge{ID: store.NewID(), CompanyID: companyID, CredentialPolicy: connection.Shared}
	err := applyPatch(&row, ForgePatch{Name: &in.Name, ForgeFields: in.ForgeFields, AgentID: in.AgentID})
	return row, err
}

// AddForge stores the result of NewForge inside the caller's transaction.
func AddForge(ctx context.Context, tx *store.Tx, actor control.Actor, row *db.Forge) error {
	if err := actor.RequireOperator("add a forge"); err != nil {
		return err
	}
	row.CreatedAt, row.AgentSince = tx.Now, tx.Now
	if err := saveForge(ctx, tx, row); err != nil {
		return err
	}
	return audit.Record(ctx, tx, actor, forgeSubject(*row), "created", audit.Named{Name: row.Name})
}

// UpdateForge changes a forge.
func (s *Service) UpdateForge(ctx context.Context, actor control.Actor, id string, patch ForgePatch) (Forge, error) {
	return control.Change(ctx, s.Store, actor, findForge(actor, id), func(ctx context.Context, tx *store.Tx, row db.Forge) (Forge, error) {
		return ChangeForge(ctx, tx, actor, row, patch)
	})
}

// ChangeForge is UpdateForge inside the transaction that found the forge.
func ChangeForge(ctx context.Context, tx *store.Tx, actor control.Actor, before db.Forge, patch ForgePatch) (Forge, error) {
	row := before
	if err := applyPatch(&row, patch); err != nil {
		return Forge{}, err
	}
	if row.URL != before.URL || row.Kind != before.Kind {
		if err := actor.RequireOperator("set a forge's url or kind"); err != nil {
			return Forge{}, err
		}
		// Nothing that was stored for the old address may be sent to the new one.
		if err := removeForge(ctx, tx, before); err != nil {
			return Forge{}, err
		}
	}
	if before.AgentID == nil || row.Label != before.Label || row.Mention != before.Mention {
		row.AgentSince = tx.Now
	}
	if err := saveForge(ctx, tx, &row); err != nil {
		return Forge{}, err
	}
	if err := audit.RecordUpdate(ctx, tx, actor, forgeSubject(row), patch); err != nil {
		return Forge{}, err
	}
	return viewForge(ctx, tx.Queries, row)
}

var mentionName = regexp.MustCompile(`^[\w.-]*$`)

func applyPatch(row *db.Forge, patch ForgePatch) (err error) {
	ptr.Set(&row.Name, patch.Name)
	ptr.Set(&row.URL, patch.URL)
	ptr.Set(&row.Kind, (*string)(patch.Kind))
	ptr.Set(&row.CredentialPolicy, patch.CredentialPolicy)
	ptr.Set(&row.Label, patch.Label)
	ptr.Set(&row.Mention, patch.Mention)
	patch.AgentID.Apply(&row.AgentID)
	if row.Name, err = control.Name("name", row.Name); err != nil {
		return err
	}
	row.NameKey, row.Mention = strings.ToLower(row.Name), strings.TrimPrefix(strings.TrimSpace(row.Mention), "@")
	row.Label = cmp.Or(strings.TrimSpace(row.Label), DefaultLabel)
	if !mentionName.MatchString(row.Mention) {
		return fault.New(fault.Invalid, "mention must be a login, of letters, digits, dots, hyphens and underscores")
	}
	return fillAddress(row)
}

// kindsByName are the names and hosts that say what a forge is.
var kindsByName = map[string]forge.Kind{
	"github": forge.GitHub, "github.com": forge.GitHub,
	"gitea": forge.Gitea, "gitea.com": forge.Gitea, "forgejo": forge.Gitea, "codeberg": forge.Gitea, "codeberg.org": forge.Gitea,
}

// fillAddress cleans the forge's URL, and derives that and its kind where they are missing.
func fillAddress(row *db.Forge) error {
	address := strings.TrimSpace(row.URL)
	if address == "" && cmp.Or(forge.Kind(row.Kind), kindsByName[row.NameKey]) == forge.GitHub {
		address = forge.GitHubURL
	}
	if address != "" && !strings.Contains(address, "://") {
		address = "https://" + address
	}
	at, err := url.Parse(address)
	if err != nil || at.Host == "" || at.User != nil || at.RawQuery+at.Fragment != "" || at.Scheme != "http" && at.Scheme != "https" {
		return fault.New(fault.Invalid, "url must be the forge's web address with no password in it, such as https://git.example.com")
	}
	host, path := strings.ToLower(at.Host), strings.TrimRight(at.EscapedPath(), "/")
	row.URL = at.Scheme + "://" + host + strings.TrimSuffix(strings.TrimSuffix(path, "/api/v1"), "/api/v3")
	if host == "github.com" || host == "www.github.com" || host == "api.github.com" {
		host, row.URL = "github.com", forge.GitHubURL
	}
	if row.Kind = cmp.Or(row.Kind, string(kindsByName[host]), string(kindsByName[row.NameKey])); row.Kind == "" {
		return fault.New(fault.Invalid, "kind must say what %s is: github, or gitea, which is also for Forgejo", host)
	}
	return nil
}

func saveForge(ctx context.Context, tx *store.Tx, row *db.Forge) error {
	others, err := tx.ListForges(ctx, row.CompanyID, "", control.Highest)
	if err != nil {
		return err
	}
	for _, other := range others {
		if other.ID != row.ID && (other.NameKey == row.NameKey || other.URL == row.URL) {
			return fault.New(fault.Conflict, "the forge %s exists, at %s; give it a new credential with `belay forge login`", other.Name, other.URL)
		}
	}
	if row.AgentID != nil {
		agent, err := tx.GetAgent(ctx, control.CleanID(*row.AgentID))
		if err := control.CheckReference("agentId", "agent", agent.CompanyID == row.CompanyID, err); err != nil {
			return err
		}
		row.AgentID = &agent.ID
	}
	row.UpdatedAt = tx.Now
	if err := tx.SaveForge(ctx, db.SaveForgeParams(*row)); err != nil {
		return err
	}
	return retryAll(ctx, tx, row.CompanyID)
}

// GetForge returns one forge.
func (s *Service) GetForge(ctx context.Context, actor control.Actor, id string) (Forge, error) {
	row, _, err := findForge(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return Forge{}, err
	}
	return viewForge(ctx, s.Store.Queries, row)
}

// ListForges returns a company's forges.
func (s *Service) ListForges(
	ctx context.Context, actor control.Actor, companyID string, p control.PageRequest,
) (control.Page[Forge], error) {
	query := control.MapRows(s.Store.ListForges, func(row db.Forge) (Forge, error) { return viewForge(ctx, s.Store.Queries, row) })
	return control.List(ctx, s.Store, actor, companyID, p, query, func(f Forge) (Forge, string) { return f, f.ID })
}

// DeleteForge removes a forge with its credentials. Its pull requests stay as they are, and are followed no more.
func (s *Service) DeleteForge(ctx context.Context, actor control.Actor, id string) (Forge, error) {
	return control.Change(ctx, s.Store, actor, findForge(actor, id), func(ctx context.Context, tx *store.Tx, row db.Forge) (Forge, error) {
		shown, err := viewForge(ctx, tx.Queries, row)
		if err == nil {
			err = removeForge(ctx, tx, row)
		}
		if err != nil {
			return Forge{}, err
		}
		return shown, audit.Record(ctx, tx, actor, forgeSubject(row), "deleted", audit.Named{Name: row.Name})
	})
}

func removeForge(ctx context.Context, tx *store.Tx, row db.Forge) error {
	links, err := tx.ListActiveLinksOfForge(ctx, &row.ID)
	for i := 0; i < len(links) && err == nil; i++ {
		err = abandon(ctx, tx, links[i])
	}
	if err == nil {
		err = tx.DeleteForgeNotices(ctx, row.ID+"/%")
	}
	if err != nil {
		return err
	}
	return tx.DeleteForge(ctx, row.ID)
}

func findForge(actor control.Actor, id string) control.Finder[db.Forge] {
	return func(ctx context.Context, q *db.Queries) (db.Forge, string, error) {
		row, err := q.GetForge(ctx, control.CleanID(id))
		return row, row.CompanyID, actor.Visible("forge", row.CompanyID, err)
	}
}

func forgeSubject(row db.Forge) audit.Subject {
	return audit.Subject{CompanyID: row.CompanyID, Type: "forge", ID: row.ID}
}

func viewForge(ctx context.Context, q *db.Queries, row db.Forge) (Forge, error) {
	own, err := q.GetForgeCredential(ctx, row.ID, "")
	if store.IsNoRows(err) {
		err = nil
	}
	return Forge{
		ID: row.ID, CompanyID: row.CompanyID, Name: row.Name, Kind: forge.Kind(row.Kind), URL: row.URL, CredentialPolicy: row.CredentialPolicy,
		Account: own.Login, AgentID: row.AgentID, Label: row.Label, Mention: row.Mention, AnswersTo: mentionOf(row, own.Login),
		CreatedAt: store.Time(row.CreatedAt), UpdatedAt: store.Time(row.UpdatedAt),
	}, err
}

var botLogin = regexp.MustCompile(`(?i)(^|[^a-z])bot|bot($|[^a-z])|belay`)

// mentionOf returns the name whose mention starts a task. A token is often a person's own, whom colleagues mention for other reasons.
func mentionOf(row db.Forge, login string) string {
	if botLogin.MatchString(login) {
		return cmp.Or(row.Mention, strings.TrimSuffix(login, "[bot]"))
	}
	return cmp.Or(row.Mention, DefaultLabel)
}
