package console

import (
	"slices"

	"github.com/belay/belay/internal/control/org"
)

var roles = []option{{"member", "Member: works with issues and runs"}, {"viewer", "Viewer: only reads"}, {"owner", "Owner: also manages the company"}}

func userListPage(v *visit) screen {
	return screen{title: "Users", section: "users", body: userListView(v, v.users(), all[org.Token](v, v.api("tokens")))}
}

func userPage(v *visit) screen {
	user := get[org.User](v, route("/api/users/%s", v.PathValue("id")))
	v.own("user", user.CompanyID)
	tokens := slices.DeleteFunc(all[org.Token](v, v.api("tokens")), func(t org.Token) bool { return t.UserID == nil || *t.UserID != user.ID })
	return screen{title: user.Name, section: "users", body: userView(v, user, tokens)}
}
