package routine

import (
	"math/bits"
	"strings"
	"testing"
	"time"
)

func TestAScheduleKeepsToTheWallClock(t *testing.T) {
	// Each list is a start and then the times that follow it, in UTC.
	for name, c := range map[string]struct{ expression, zone, times string }{
		"a skipped time":            {"30 2 * * *", "America/New_York", "2027-03-13T07:30 2027-03-14T07:00 2027-03-15T06:30"},
		"several skipped times":     {"*/30 * * * *", "America/New_York", "2027-03-14T06:00 2027-03-14T06:30 2027-03-14T07:00 2027-03-14T07:30"},
		"a repeated time":           {"30 1 * * *", "America/New_York", "2027-11-06T05:30 2027-11-07T05:30 2027-11-08T06:30"},
		"from inside the repeat":    {"30 1 * * *", "America/New_York", "2027-11-07T06:10 2027-11-08T06:30"},
		"east of Greenwich":         {"30 2 * * *", "Europe/Berlin", "2027-10-30T00:30 2027-10-31T00:30 2027-11-01T01:30"},
		"a skipped midnight":        {"@daily", "America/Sao_Paulo", "2018-11-03T03:00 2018-11-04T03:00 2018-11-05T02:00"},
		"half an hour's change":     {"15 2 * * *", "Australia/Lord_Howe", "2027-10-01T15:45 2027-10-02T15:30 2027-10-03T15:15"},
		"a skipped day":             {"0 9 * * *", "Pacific/Apia", "2011-12-29T19:00 2011-12-30T10:00 2011-12-30T19:00"},
		"odd days that are Mondays": {"0 0 */2 * 1", "UTC", "2026-12-31T00:00 2027-01-11T00:00 2027-01-25T00:00"},
		"odd days and Mondays":      {"0 0 1-31/2 * 1", "UTC", "2027-01-02T00:00 2027-01-03T00:00 2027-01-04T00:00"},
		"a leap year's end":         {"0 9 * * *", "Europe/Berlin", "2040-12-30T08:00 2040-12-31T08:00 2041-01-01T08:00 2041-01-02T08:00"},
	} {
		const layout = "2006-01-02T15:04"
		s, err := parseSchedule(c.expression, c.zone)
		if err != nil {
			t.Fatal(err)
		}
		times := strings.Fields(c.times)
		at, _ := time.Parse(layout, times[0])
		for _, want := range times[1:] {
			if at = s.next(at); at.Format(layout) != want {
				t.Errorf("%s: got %s, want %s", name, at, want)
			}
		}
	}
}

func TestAScheduleTakesWhatCrontabTakes(t *testing.T) {
	for typed, plain := range map[string]string{
		"0 9 * * 7": "0 9 * * 0", "0 9 * * 5-7": "0 9 * * 0,5,6", "0 9 * * 0-7": "0 9 * * 0-6", "0 9 * * 1-7/2": "0 9 * * 0,1,3,5",
		"0 9 * * FRI-Sun": "0 9 * * 0,5,6", "0 9 * * sun-sun": "0 9 * * 0", "0 9 * * 1,07": "0 9 * * 0,1", " @Annually ": "0 0 1 1 *",
		"00\t09  1 January-March Monday": "0 9 1 1-3 1", "@midnight": "0 0 * * *", "5~5 9 * * 7~7": "5 9 * * 0",
	} {
		got, err := parseSchedule(typed, "UTC")
		want, _ := parseSchedule(plain, "UTC")
		if err != nil || *got.wall != *want.wall {
			t.Errorf("%q is %+v, %v; want %+v", typed, got.wall, err, want.wall)
		}
	}
	if got, err := parseSchedule("10~20 ~ * * *", "UTC"); err != nil || bits.OnesCount64(got.wall.Hour) != 1 ||
		bits.OnesCount64(got.wall.Minute>>10&0x7ff) != 1 {
		t.Errorf("a random range is %+v, %v", got.wall, err)
	}
	for typed, mention := range map[string]string{
		"0 9 * * 8": "weekday 0-7", "0 9 * * 7-1": "weekday 0-7", "0~99 9 * * *": "minute 0-59", "@reboot": "give a time",
		"CRON_TZ=UTC 0 9 * * *": "as timezone", "0 9 * * * backup.sh": "five fields",
	} {
		if _, err := parseSchedule(typed, "UTC"); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("%q: %v, want %q", typed, err, mention)
		}
	}
}

func FuzzAScheduleOnlyMovesForward(f *testing.F) {
	for _, expression := range []string{"* * * * *", "TZ=UTC", "@every 1s", "0 0 30 2 *", ", * * * *", "*/0 * * * *", "0 2 * * sun", ""} {
		f.Add(expression, uint32(1805005800))
	}
	f.Fuzz(func(t *testing.T, expression string, seconds uint32) {
		s, err := parseSchedule(expression, "America/New_York")
		if err != nil {
			return
		}
		after := time.Unix(int64(seconds), 0)
		if next := s.next(after); !next.IsZero() && !next.After(after) {
			t.Errorf("%s follows %s", next, after)
		}
	})
}
