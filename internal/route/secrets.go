package route

import "github.com/belay/belay/internal/control/secret"

// Secrets.
var (
	ListSecrets  = List[secret.Secret](company + "/secrets")
	CreateSecret = Post[secret.Draft, secret.Secret](company + "/secrets")
	GetSecret    = Get[secret.Secret]("/api/secrets/{id}")
	UpdateSecret = Patch[secret.Patch, secret.Secret]("/api/secrets/{id}")
	DeleteSecret = Delete[secret.Secret]("/api/secrets/{id}")
	RevealSecret = Post[None, secret.Revealed]("/api/agents/me/secrets/{key}/value")
)
