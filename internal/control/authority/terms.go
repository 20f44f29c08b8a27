package authority

import (
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/store"
)

// synonymGroups has one group on each line: the API's word, followed by its synonyms.
const synonymGroups = `
issue task ticket bug todo story subtask
routine cron schedule scheduled recurring periodic nightly daily weekly
project repo repository codebase
agent bot worker teammate coworker
company organization organisation org tenant
comment reply message note remark
run execution attempt job
event transcript output log
activity audit trail
secret credential password
instruction prompt
user person people member human
document doc spec plan
attachment attach
create add new make post open start write
list all browse enumerate which
get read show fetch view see retrieve look inspect detail
update edit change modify patch set rename replace
delete remove destroy drop erase
cancel stop abort kill halt
search find filter query lookup
revision version history
pause suspend
cost spend spent spending money
budget allowance
notice notification alert
`

const stopWords = `a an and are as at be by can do for from how i in is ` +
	`it its me my of on one or our so that the their this to up we what with api`

var (
	wordPattern = regexp.MustCompile(`[A-Z]+[a-z0-9]*|[a-z0-9]+`)
	synonyms    = func() map[string]string {
		known := map[string]string{}
		for line := range strings.Lines(synonymGroups) {
			words := strings.Fields(line)
			for _, word := range words {
				known[store.Stem(word)] = store.Stem(words[0])
			}
		}
		for word := range strings.FieldsSeq(stopWords) {
			known[store.Stem(word)] = ""
		}
		return known
	}()
)

// terms splits text, including camelCase, into distinct stemmed words. It maps synonyms to the API's word and drops stop words.
func terms(text string) []string {
	var found []string
	for _, word := range wordPattern.FindAllString(text, -1) {
		term := store.Stem(strings.ToLower(word))
		if known, ok := synonyms[term]; ok {
			term = known
		}
		if len(term) > 1 && !slices.Contains(found, term) {
			found = append(found, term)
		}
	}
	return found
}
