package console

import (
	"slices"

	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/route"
)

var roles = []option{
	{string(enum.UserMember), "Member: works with issues and runs"},
	{string(enum.UserViewer), "Viewer: only reads"},
	{string(enum.UserOwner), "Owner: also manages the company"},
}

func userListPage(v *visit) screen {
	return screen{title: "Users", section: "users", body: userListView(v, v.users(), all(v, route.ListTokens.At(v.company.ID)))}
}

func userPage(v *visit) screen {
	user := get(v, route.GetUser.At(v.PathValue("id")))
	v.own("user", user.CompanyID)
	tokens := slices.DeleteFunc(all(v, route.ListTokens.At(v.company.ID)), func(t org.Token) bool {
		return t.UserID == nil || *t.UserID != user.ID
	})
	return screen{title: user.Name, section: "users", body: userView(v, user, tokens)}
}
