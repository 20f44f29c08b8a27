package routine

import (
	"cmp"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/fault"
)

const dayField, weekdayField = 2, 4

var (
	fieldBounds = [][2]int{{0, 59}, {0, 23}, {1, 31}, {1, 12}, {0, 6}}
	weekdays    = strings.Fields("sunday monday tuesday wednesday thursday friday saturday")
	months      = strings.Fields("january february march april may june july august september october november december")
)

// standardCron rewrites what crontab takes and the parser does not: Sunday as 7, whole names, and random ranges.
func standardCron(expression string) (string, error) {
	fields := strings.Fields(strings.ToLower(expression))
	switch {
	// The parser accepts a TZ= prefix, and sometimes panics on it.
	case strings.Contains(expression, "="):
		return "", fault.New(fault.Invalid, "cronExpression takes no variable; give the zone as timezone")
	case slices.Equal(fields, []string{"@reboot"}):
		return "", fault.New(fault.Invalid, "cronExpression cannot be @reboot, since a server starts whenever it is needed; give a time")
	case len(fields) != len(fieldBounds):
		return strings.Join(fields, " "), nil
	}
	seed := crc32.ChecksumIEEE([]byte(strings.Join(fields, " ")))
	for i, field := range fields {
		for _, name := range slices.Concat(weekdays, months) {
			field = strings.ReplaceAll(field, name, name[:3])
		}
		items := strings.Split(field, ",")
		for n, item := range items {
			if items[n] = pickOnce(item, fieldBounds[i], seed>>i); i == weekdayField {
				items[n] = withSundayAsZero(items[n])
			}
		}
		fields[i] = strings.Join(items, ",")
	}
	return strings.Join(fields, " "), nil
}

// pickOnce replaces a random range, LOW~HIGH, by one of its values. Every server picks the same one.
func pickOnce(item string, bounds [2]int, seed uint32) string {
	from, to, isRandom := strings.Cut(item, "~")
	low, lowErr := strconv.Atoi(cmp.Or(from, strconv.Itoa(bounds[0])))
	high, highErr := strconv.Atoi(cmp.Or(to, strconv.Itoa(bounds[1])))
	if !isRandom || lowErr != nil || highErr != nil || low < bounds[0] || high < low || high > max(bounds[1], len(weekdays)) {
		return item
	}
	return strconv.Itoa(low + int(seed)%(high-low+1))
}

// withSundayAsZero lists the days of an item that ends on Sunday, as 7 or by name.
func withSundayAsZero(item string) string {
	span, stepText, _ := strings.Cut(item, "/")
	from, to, isRange := strings.Cut(span, "-")
	first, err := strconv.Atoi(from)
	if named := slices.IndexFunc(weekdays, func(day string) bool { return day[:3] == from }); named >= 0 {
		first, err = named, nil
	}
	step, stepErr := strconv.Atoi(cmp.Or(stepText, "1"))
	endsOnSunday := strings.TrimLeft(to, "0") == "7" || to == "sun" && first > 0 || !isRange && first == len(weekdays)
	if err != nil || stepErr != nil || step < 1 || first > len(weekdays) || !endsOnSunday {
		return item
	}
	var days []string
	for day := first; day <= len(weekdays); day += min(step, len(weekdays)+1) {
		days = append(days, strconv.Itoa(day%len(weekdays)))
	}
	return strings.Join(days, ",")
}
