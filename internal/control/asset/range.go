package asset

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/fault"
)

// Range is a part of an asset that holds at least one byte.
type Range struct{ Offset, Length int64 }

// ParseRange reads a Range header that asks for one part of size bytes.
func ParseRange(header string, size int64) (Range, error) {
	unit, spec, _ := strings.Cut(header, "=")
	from, to, dashed := strings.Cut(strings.TrimSpace(spec), "-")
	first, hasFirst := parseOffset(from)
	last, hasLast := parseOffset(to)
	if !strings.EqualFold(unit, "bytes") || !dashed {
		return Range{}, errMalformedRange
	}
	switch {
	case hasFirst && to == "":
		last = size
	case from == "" && hasLast:
		first, last = max(size-last, 0), size
	case !hasFirst || !hasLast || last < first:
		return Range{}, errMalformedRange
	}
	if first >= size {
		return Range{}, fault.New(fault.RangeNotSatisfiable, "Range holds none of the asset's %d bytes; start before its end", size)
	}
	return Range{Offset: first, Length: min(last, size-1) - first + 1}, nil
}

var errMalformedRange = fault.New(fault.RangeNotSatisfiable, "Range must be one range, as in bytes=0-99, bytes=100- or bytes=-100")

// parseOffset parses a decimal byte offset. A number that overflows int64 becomes MaxInt64, which is past the end of any asset.
func parseOffset(digits string) (int64, bool) {
	if strings.Trim(digits, "0123456789") != "" {
		return 0, false
	}
	value, err := strconv.ParseInt(digits, 10, 64)
	if errors.Is(err, strconv.ErrRange) {
		return math.MaxInt64, true
	}
	return value, err == nil
}
