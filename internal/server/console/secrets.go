package console

import "github.com/belay/belay/internal/control/secret"

func secretListPage(v *visit) screen {
	return screen{title: "Secrets", section: "secrets", body: secretListView(v, all[secret.Secret](v, v.api("secrets")))}
}

// secretOptions is empty for a person who may not list them.
func (v *visit) secretOptions() (options []option) {
	if v.may("GET", v.api("secrets")) {
		for _, s := range all[secret.Secret](v, v.api("secrets")) {
			options = append(options, option{s.Key, s.Key})
		}
	}
	return options
}
