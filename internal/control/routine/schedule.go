package routine

import (
	"strings"
	"time"
	_ "time/tzdata" // for hosts with no zone files

	"github.com/robfig/cron/v3"

	"github.com/belay/belay/internal/fault"
)

// schedule is a cron expression read off the wall clock of a zone.
type schedule struct {
	// wall works on readings of that clock that are written as UTC, where no hour is skipped or repeated.
	wall *cron.SpecSchedule
	zone *time.Location
}

var (
	errExpression = fault.New(fault.Invalid, "cronExpression must be five fields, as in 0 9 * * mon-fri: "+
		"minute 0-59, hour 0-23, day 1-31, month 1-12, weekday 0-6; or @hourly, @daily, @weekly, @monthly or @yearly")
	errTimezone = fault.New(fault.Invalid, "timezone must be an IANA name, such as Europe/Berlin or UTC")
)

func parseSchedule(expression, timezone string) (schedule, error) {
	// The parser takes a TZ= prefix, and panics on some.
	if strings.Contains(expression, "=") {
		return schedule{}, errExpression
	}
	parsed, err := cron.ParseStandard(expression)
	wall, isCalendar := parsed.(*cron.SpecSchedule)
	if err != nil || !isCalendar || wall.Minute == 0 || wall.Hour == 0 || wall.Dom == 0 || wall.Month == 0 || wall.Dow == 0 {
		return schedule{}, errExpression
	}
	wall.Location = time.UTC
	zone, err := time.LoadLocation(timezone)
	// The host's own zone would differ between servers.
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
		if at := s.reached(reading); at.After(after) {
			return at
		}
	}
}

// reached is the first moment at which the wall clock shows the reading or has jumped past it.
// So a repeated time counts once, and a skipped one comes with the jump.
func (s schedule) reached(reading time.Time) time.Time {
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
	// grace is how late a time may be dealt with before it counts as missed.
	grace = 5 * time.Minute
	// maxCatchUp is the cap of enqueue_missed_with_cap.
	maxCatchUp = 25
)

// due returns which of the times from first to now fire under a catch-up policy, and the first of those that do not.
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
