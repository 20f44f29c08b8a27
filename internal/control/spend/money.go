package spend

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Dollars formats micros as dollars, without rounding and with at least two decimals.
func Dollars(micros int64) string {
	fraction := fmt.Sprintf("%06d", micros%million)
	return fmt.Sprintf("$%d.%s%s", micros/million, fraction[:2], strings.TrimRight(fraction[2:], "0"))
}

var dollars = regexp.MustCompile(`^\$?(\d{0,9})(?:\.(\d{1,6}))?$`)

// ParseDollars reads an amount such as 12.50 as micros, with no rounding.
func ParseDollars(text string) (micros int64, ok bool) {
	parts := dollars.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil || parts[1]+parts[2] == "" {
		return 0, false
	}
	micros, err := strconv.ParseInt(parts[1]+(parts[2] + "000000")[:6], 10, 64)
	return micros, err == nil
}

// InWords formats the cost for people. It returns "" if nothing was used.
func (c Cost) InWords() string {
	switch {
	case c.CostMicros == nil && c.UnpricedTokens == 0:
		return ""
	case c.CostMicros == nil:
		return fmt.Sprintf("unpriced (%d tokens)", c.UnpricedTokens)
	case c.UnpricedTokens > 0:
		return fmt.Sprintf("%s + %d unpriced tokens", Dollars(*c.CostMicros), c.UnpricedTokens)
	default:
		return Dollars(*c.CostMicros)
	}
}
