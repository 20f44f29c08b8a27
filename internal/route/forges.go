package route

import (
	"net/http"

	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/pull"
	"github.com/belay/belay/internal/control/signature"
)

// Forges, their credentials, and the work that goes to them and comes from them.
var (
	ListForges        = List[pull.Forge](company + "/forges")
	CreateForge       = Post[pull.ForgeDraft, pull.Forge](company + "/forges")
	GetForge          = Get[pull.Forge]("/api/forges/{id}")
	UpdateForge       = Patch[pull.ForgePatch, pull.Forge]("/api/forges/{id}")
	DeleteForge       = Delete[pull.Forge]("/api/forges/{id}")
	RotateForgeSecret = Post[None, pull.Forge]("/api/forges/{id}/rotate-secret")
	DeliverForgeHook  = New[signature.ForgeHeaders, None, pull.ForgeDelivery](http.MethodPost, "/api/forges/{id}/webhook")

	ListForgeCredentials  = Get[[]pull.ForgeAccount]("/api/forges/{id}/credentials")
	PutForgeCredential    = Put[pull.ForgeLogin, pull.ForgeAccount]("/api/forges/{id}/credentials")
	DeleteForgeCredential = New[pull.ForgeOwner, None, pull.ForgeAccount](http.MethodDelete, "/api/forges/{id}/credentials")

	CheckForge         = Post[pull.ForgeCheck, pull.ProjectForge]("/api/projects/{id}/forge-checks")
	CreateForgeTask    = Post[pull.ForgeTask, issue.Issue](company + "/issues/from-forge")
	RequestPullRequest = New[pull.RequestQuery, None, issue.Issue](http.MethodPost, "/api/issues/{id}/pull-request")
	AwaitPullRequest   = Get[issue.Issue]("/api/issues/{id}/pull-request")
)
