package console

import (
	"github.com/belay/belay/internal/control/pull"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
)

func forgeListPage(v *visit) screen {
	return screen{title: "Forges", section: "forges", body: forgeListView(v, all(v, route.ListForges.At(v.company.ID)))}
}

func newForgePage(v *visit) screen {
	return screen{title: "Add a forge", section: "forges", body: newForgeView(v)}
}

func forgePage(v *visit) screen {
	f := get(v, route.GetForge.At(v.PathValue("id")))
	v.own("forge", f.CompanyID)
	return screen{title: f.Name, section: "forges", body: forgeView(v, f, get(v, route.ListForgeCredentials.At(f.ID)))}
}

// accountOwner names whose account it is.
func (v *visit) accountOwner(account pull.ForgeAccount) string {
	if account.OwnerID == nil {
		return "The forge's own"
	}
	return labelOf(v.agentOptions(), *account.OwnerID, v.who(nil, account.OwnerID))
}

func signOutOfForge(account pull.ForgeAccount) action {
	owner := pull.ForgeOwner{OwnerID: ptr.Value(account.OwnerID), Shared: account.OwnerID == nil}
	return send(route.DeleteForgeCredential.Where(owner).At(account.ForgeID)).
		confirming("Sign " + account.Login + " out? The pull requests that need this account wait until it signs in again.")
}
