package routine

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/store/db"
)

// upcomingCount is how many of a schedule's next times a trigger shows.
const upcomingCount = 3

// upcoming returns a schedule's times from first on, in its zone.
func upcoming(row db.RoutineTrigger, first time.Time) (times []time.Time) {
	parsed, err := parseSchedule(row.CronExpression, row.Timezone)
	if err != nil {
		return nil
	}
	for at := first; !at.IsZero() && len(times) < upcomingCount; at = parsed.next(at) {
		times = append(times, at.In(parsed.zone))
	}
	return times
}

var zoneWord = regexp.MustCompile(`[A-Za-z]+`)

// zoneSpellings has the words of IANA names that are not a capital followed by small letters. Go offers no list of the names.
var zoneSpellings = strings.Fields("au es of US UTC UCT GMT ACT LHI NSW IN McMurdo DumontDUrville ComodRivadavia " +
	"DeNoronha BajaNorte BajaSur EasterIsland")

// canonicalZone corrects the letter case of a time zone's name. It returns an unknown name as it is.
func canonicalZone(name string) string {
	spelled := zoneWord.ReplaceAllStringFunc(name, func(word string) string {
		if at := slices.IndexFunc(zoneSpellings, func(s string) bool { return strings.EqualFold(s, word) }); at >= 0 {
			return zoneSpellings[at]
		}
		return strings.ToUpper(word[:1]) + strings.ToLower(word[1:])
	})
	for _, candidate := range []string{spelled, strings.ToUpper(name)} {
		if _, err := time.LoadLocation(candidate); err == nil {
			return candidate
		}
	}
	return name
}
