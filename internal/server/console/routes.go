package console

// pages maps each route below /c/{company}/ to its page.
func pages() map[string]loader {
	return map[string]loader{
		"{$}":                         inboxPage,
		"issues":                      issueListPage,
		"board":                       boardPage,
		"issues/new":                  newIssuePage,
		"issues/{id}":                 issuePage,
		"issues/{id}/documents/{key}": documentPage,
		"runs":                        runListPage,
		"runs/{id}":                   transcriptPage,
		"runs/{id}/events/{seq}":      eventPage,
		"runs/{id}/changes":           changesPage,
		"runs/{id}/context":           contextPage,
		"runs/{id}/receipts":          receiptsPage,
		"runs/{id}/compare":           comparePage,
	}
}

// section is an entry of the navigation. Its route is below /c/{company}/.
type section struct{ name, route string }

func (v *visit) navigation() [][]section {
	return [][]section{
		{{"Inbox", ""}, {"Issues", "issues"}, {"Runs", "runs"}},
	}
}
