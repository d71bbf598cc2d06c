// Package units reads durations and sizes as users write them. It is pure.
package units

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

var (
	bareUnit = regexp.MustCompile(`(?i)[\d\s][kmgtp]$`)
	days     = regexp.MustCompile(`^(\d+(?:\.\d+)?)d(.*)$`)
	clock    = regexp.MustCompile(`^(\d+):(\d\d):(\d\d)$`)
)

// Bytes reads a size with its unit. K, M, G and T alone are powers of 1024, as in
// other schedulers.
func Bytes(text string) (int64, error) {
	if bareUnit.MatchString(text) {
		text += "iB"
	}
	n, err := humanize.ParseBytes(text)
	if _, bare := strconv.ParseFloat(text, 64); err != nil || n > 1<<60 || bare == nil && n != 0 || strings.Contains(text, ",") {
		return 0, errors.New("write a size with its unit, such as 512M or 4GiB")
	}
	return int64(n), nil
}

// Duration reads 90s, 1h30m, 2d, 1:30:00 or a number of seconds. It may be zero.
func Duration(text string) (time.Duration, error) {
	text = clock.ReplaceAllString(text, "${1}h${2}m${3}s")
	var total float64
	if seconds, err := strconv.ParseFloat(text, 64); err == nil {
		total, text = seconds*float64(time.Second), "0s"
	} else if match := days.FindStringSubmatch(text); match != nil {
		n, _ := strconv.ParseFloat(match[1], 64)
		total, text = n*float64(24*time.Hour), "0s"+match[2]
	}
	rest, err := time.ParseDuration(text)
	if total += float64(rest); err != nil || !(total >= 0 && total <= math.MaxInt64/2) {
		return 0, errors.New("write a duration such as 90s, 1h30m, 2d or 1:30:00")
	}
	return time.Duration(math.Round(total)), nil
}
