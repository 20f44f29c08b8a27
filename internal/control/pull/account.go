package pull

import (
	"cmp"
	"context"
	"fmt"

	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/gitea"
	"github.com/belay/belay/internal/forge/github"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// nobody stands for the owner of an issue that has no responsible person or no agent. No credential is stored for it.
const nobody = "nobody"

// account is one credential's access to one repository.
type account struct {
	service *Service
	forge   db.Forge
	repo    forge.Repo
	// owner is a user's or an agent's id, or empty for the forge's own credential.
	owner, login string
	client       forge.Client
	// writers remembers who can write, for as long as one piece of work lasts.
	writers map[string]bool
}

// cachedClient keeps a client, with its cache and its rate limit, for as long as its credential is the same.
type cachedClient struct {
	sealed string
	client forge.Client
}

func newClient(row db.Forge, c forge.Credential) (forge.Client, error) {
	if forge.Kind(row.Kind) == forge.GitHub {
		return github.New(row.URL, c)
	}
	return gitea.New(row.URL, c)
}

// ownerFor returns whose credential sends an issue's work.
func ownerFor(row db.Forge, responsibleUserID, assigneeAgentID *string) string {
	switch row.CredentialPolicy {
	case connection.PerUser:
		return cmp.Or(ptr.Value(responsibleUserID), nobody)
	case connection.PerAgent:
		return cmp.Or(ptr.Value(assigneeAgentID), nobody)
	}
	return ""
}

// signIn returns an owner's account. If that fails, the account still says whose it would have been.
func (s *Service) signIn(ctx context.Context, row db.Forge, repo forge.Repo, owner string) (account, error) {
	a := account{service: s, forge: row, repo: repo, owner: owner, writers: map[string]bool{}}
	stored, err := s.Store.GetForgeCredential(ctx, row.ID, owner)
	if err != nil && !store.IsNoRows(err) {
		return a, err
	}
	a.login = stored.Login
	key := credentialSubject(row.ID, owner)
	if known, found := s.clients.Load(key); found && known.(cachedClient).sealed == string(stored.Sealed) {
		a.client = known.(cachedClient).client
		return a, nil
	}
	text, opened := s.Secrets.Open(key, stored.Sealed)
	if !opened {
		s.clients.Delete(key)
		return a, fault.New(fault.CredentialMissing, "the forge %s has no credential for %s; `%s` gives one", row.Name, a.whose(ctx),
			a.loginCommand())
	}
	credential, err := jsonx.Decode[forge.Credential](text)
	if err == nil {
		a.client, err = newClient(row, credential)
	}
	if err == nil {
		s.clients.Store(key, cachedClient{string(stored.Sealed), a.client})
	}
	return a, err
}

// signInAsBot is for what Belay says in its own name. It uses the forge's own account if there is one, and else the issue's.
func (s *Service) signInAsBot(ctx context.Context, row db.Forge, repo forge.Repo, on db.Issue) (account, error) {
	a, err := s.signIn(ctx, row, repo, "")
	if owner := ownerFor(row, on.ResponsibleUserID, on.AssigneeAgentID); fault.Is(err, fault.CredentialMissing) && owner != nobody {
		return s.signIn(ctx, row, repo, owner)
	}
	return a, err
}

// whose names the account's owner in a message.
func (a account) whose(ctx context.Context) string {
	if user, err := a.service.Store.GetUser(ctx, a.owner); err == nil {
		return user.Name
	}
	if agent, err := a.service.Store.GetAgent(ctx, a.owner); err == nil {
		return "the agent " + agent.Name
	}
	switch a.owner {
	case "":
		return "its own account"
	case nobody:
		return "an issue that is nobody's"
	}
	return "the " + a.owner
}

func (a account) loginCommand() string {
	command := "belay forge login " + shellName(a.forge)
	switch {
	case a.forge.CredentialPolicy == connection.PerAgent && a.owner != "":
		return command + " --agent " + a.owner
	case a.forge.CredentialPolicy == connection.PerUser && a.owner == "":
		return command + " --shared"
	}
	return command
}

// shellName is the forge's name if a shell reads that as one plain word, and else its id.
func shellName(row db.Forge) string {
	if mentionName.MatchString(row.Name) && row.Name[0] != '-' {
		return row.Name
	}
	return row.ID
}

// trusts reports whether what a user has written or done may start or steer work.
func (a account) trusts(ctx context.Context, user forge.User) (bool, error) {
	if user.Bot {
		return false, nil
	}
	can, known := a.writers[user.Login]
	if known {
		return can, nil
	}
	can, err := a.client.CanWrite(ctx, a.repo, user.Login)
	if err == nil {
		a.writers[user.Login] = can
	}
	return can, err
}

// key names an event or a write. The ids of comments, reviews and events are unique on their forge.
func (a account) key(kind string, id any) string { return fmt.Sprint(a.forge.URL, " ", kind, " ", id) }

// followRename reads the repository. If it has another name now, the account and the links take that, since neither git nor a
// write follows a redirect.
func (a *account) followRename(ctx context.Context) (forge.Repository, error) {
	repository, err := a.client.Repository(ctx, a.repo)
	if err != nil || repository.Is(a.repo) {
		return repository, err
	}
	old := a.repo.String()
	a.repo = repository.Repo
	return repository, a.service.Store.Write(ctx, a.forge.CompanyID, func(ctx context.Context, tx *store.Tx) error {
		return tx.RenameLinkedRepository(ctx, a.repo.String(), &a.forge.ID, old)
	})
}
