package console

import "github.com/belay/belay/internal/route"

func secretListPage(v *visit) screen {
	return screen{title: "Secrets", section: "secrets", body: secretListView(v, all(v, route.ListSecrets.At(v.company.ID)))}
}

// secretOptions returns the company's secrets as select options, or nil if the person may not list secrets.
func (v *visit) secretOptions() (options []option) {
	if v.may(route.ListSecrets.At(v.company.ID).Target) {
		for _, s := range all(v, route.ListSecrets.At(v.company.ID)) {
			options = append(options, option{s.Key, s.Key})
		}
	}
	return options
}
