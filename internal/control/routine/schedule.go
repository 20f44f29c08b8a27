package routine

import (
	"strings"
	"time"
	_ "time/tzdata" // for hosts with no zone files

	"github.com/robfig/cron/v3"

	"github.com/belay/belay/internal/fault"
)

// schedule is a cron expression that is evaluated in the local time of a zone.
type schedule struct {
	// wall is the parsed expression. It is given local times relabelled as UTC ("readings"), so that it never sees an hour
	// that daylight saving skips or repeats.
	wall *cron.SpecSchedule
	zone *time.Location
}

// mustMatchBoth is the parser's mark for a field that is *, with which a time must have both the day and the weekday. Crontab
// gives that meaning to */2 as well.
const mustMatchBoth = 1 << 63

var (
	errExpression = fault.New(fault.Invalid, "cronExpression must be five fields, as in 0 9 * * mon-fri: "+
		"minute 0-59, hour 0-23, day 1-31, month 1-12, weekday 0-7; or @hourly, @daily, @weekly, @monthly or @yearly")
	errTimezone = fault.New(fault.Invalid, "timezone must be an IANA name, such as Europe/Berlin or UTC")
)

func parseSchedule(expression, timezone string) (schedule, error) {
	expression, err := standardCron(expression)
	if err != nil {
		return schedule{}, err
	}
	parsed, err := cron.ParseStandard(expression)
	wall, isCalendar := parsed.(*cron.SpecSchedule)
	if err != nil || !isCalendar || wall.Minute == 0 || wall.Hour == 0 || wall.Dom == 0 || wall.Month == 0 || wall.Dow == 0 {
		return schedule{}, errExpression
	}
	wall.Location = time.UTC
	if fields := strings.Fields(expression); len(fields) > weekdayField &&
		(strings.HasPrefix(fields[dayField], "*/") || strings.HasPrefix(fields[weekdayField], "*/")) {
		wall.Dom |= mustMatchBoth
	}
	zone, err := time.LoadLocation(timezone)
	// Reject the machine's local zone, which may differ between servers.
	if err != nil || timezone == "Local" || timezone == "localtime" {
		return schedule{}, errTimezone
	}
	s := schedule{wall: wall, zone: zone}
	if s.next(time.Unix(0, 0)).IsZero() {
		return s, fault.New(fault.Invalid, "cronExpression names a day that never comes; check its day and month")
	}
	return s, nil
}

// next is the schedule's first time after the given one, or zero if there is none within five years.
func (s schedule) next(after time.Time) time.Time {
	_, offset := after.In(s.zone).Zone()
	reading := after.UTC().Add(time.Duration(offset) * time.Second)
	for {
		if reading = s.wall.Next(reading); reading.IsZero() {
			return reading
		}
		if at := s.instantOf(reading); at.After(after) {
			return at
		}
	}
}

// instantOf converts a reading (a local time relabelled as UTC) to the first instant at which the zone's clock shows that
// time or a later time. So a local time that occurs twice because of daylight saving fires only once, and a local time that
// is skipped fires when the clock jumps forward.
func (s schedule) instantOf(reading time.Time) time.Time {
	for probe := reading.Add(-24 * time.Hour).In(s.zone); ; {
		_, offset := probe.Zone()
		start, end := probe.ZoneBounds()
		switch at := reading.Add(-time.Duration(offset) * time.Second); {
		case at.Before(start):
			return start.UTC()
		case at.Before(end) || !end.After(probe):
			return at
		}
		probe = end
	}
}

const (
	// grace is how late a scheduled time may fire before it counts as missed.
	grace = 5 * time.Minute
	// maxCatchUp is the maximum number of missed scheduled times that are fired under the policy enqueue_missed_with_cap.
	maxCatchUp = 25
)

// due applies a catch-up policy to the scheduled times from first to now. It returns the times to fire, and the earliest
// time that does not fire, or zero if they all do.
func (s schedule) due(first, now time.Time, policy string) (fire []time.Time, missed time.Time) {
	passed := func(at time.Time) bool { return !at.IsZero() && !at.After(now) }
	at := first
	if policy != skipMissed {
		for ; passed(at) && len(fire) < maxCatchUp; at = s.next(at) {
			fire = append(fire, at)
		}
		if passed(at) {
			missed = at
		}
		return fire, missed
	}
	if earliest := now.Add(-grace); !at.After(earliest) {
		at = s.next(earliest)
	}
	for ; passed(at); at = s.next(at) {
		fire = []time.Time{at}
	}
	if len(fire) == 0 || !fire[0].Equal(first) {
		missed = first
	}
	return fire, missed
}
