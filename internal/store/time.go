package store

import "time"

// Time converts a stored time, which is in Unix milliseconds.
func Time(millis int64) time.Time { return time.UnixMilli(millis).UTC() }

// OptionalTime is Time, or nil for 0, which stands for "not yet".
func OptionalTime(millis int64) *time.Time {
	if millis == 0 {
		return nil
	}
	return new(Time(millis))
}
