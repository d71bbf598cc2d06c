package api

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"sheaf/client"
	"sheaf/internal/calendar"
	"sheaf/internal/refusal"
)

// checkQuery refuses a query that cannot be read, or has a parameter that the route does not take. Only "by" is a list.
func (c *call) checkQuery(taken []string) error {
	given, err := url.ParseQuery(c.r.URL.RawQuery)
	if err != nil {
		return refusal.New(client.CodeInvalid, "the query is not valid: %v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(taken, name) {
			return refusal.New(client.CodeInvalid, "%s has no query parameter %.100q: it takes %s", c.r.Pattern, name, cmp.Or(strings.Join(taken, ", "), "none"))
		} else if len(given[name]) > 1 && name != "by" {
			return refusal.New(client.CodeInvalid, "the query has %s more than once", name)
		}
	}
	return nil
}

// between reads a query parameter that is a whole number from least to most.
func (c *call) between(name string, absent, least, most int64) (int64, error) {
	n, err := c.number(name, absent)
	switch {
	case err != nil:
		return 0, err
	case n < least:
		return 0, refusal.New(client.CodeInvalid, "%s is %d, and must be at least %d", name, n, least)
	case n > most:
		return 0, refusal.New(client.CodeInvalid, "%s is %d, and must be at most %d", name, n, most)
	}
	return n, nil
}

// noLimit is more than any answer has.
const noLimit = math.MaxInt

// limit reads a query parameter that bounds an answer, unless it is absent or 0.
func (c *call) limit(name string) (int, error) {
	n, err := c.between(name, 0, 0, noLimit)
	return int(cmp.Or(n, noLimit)), err
}

// zone reads the query's time zone, which is UTC if it names none.
func (c *call) zone() (calendar.Zone, error) {
	text := c.r.URL.Query().Get("zone")
	zone, err := calendar.ParseZone(text, time.Now())
	if err != nil {
		return zone, refusal.New(client.CodeInvalid, "zone is %q: %v", text, err)
	}
	return zone, nil
}

// choice reads a query parameter that may be absent, or one of some words.
func choice[T ~string](c *call, name string, words ...T) (T, error) {
	value := T(c.r.URL.Query().Get(name))
	allowed := make([]string, len(words))
	for i, word := range words {
		if allowed[i] = string(word); value == "" || value == word {
			return value, nil
		}
	}
	return "", refusal.New(client.CodeInvalid, "%s is %q, and must be one of: %s", name, value, strings.Join(allowed, ", "))
}

// number reads a query parameter that is a whole number.
func (c *call) number(name string, absent int64) (int64, error) {
	text := c.r.URL.Query().Get(name)
	if text == "" {
		return absent, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, refusal.New(client.CodeInvalid, "%s is %q, and must be a whole number", name, text)
	}
	return n, nil
}

// moment reads a query parameter that is a time, as Unix microseconds.
func (c *call) moment(name string, absent int64) (int64, error) {
	text := c.r.URL.Query().Get(name)
	if text == "" {
		return absent, nil
	}
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return 0, refusal.New(client.CodeInvalid, "%s is %q, and must be a time such as 2026-12-01T00:00:00Z", name, text)
	}
	return t.UnixMicro(), nil
}

// maxBody bounds a JSON request.
const maxBody = 8 << 20

// decode reads a JSON request. An empty body is an empty object.
func (c *call) decode(v any) error { return c.decodeUpTo(maxBody, v) }

func (c *call) decodeUpTo(limit int64, v any) error {
	decoder := json.NewDecoder(http.MaxBytesReader(c.w, c.r.Body, limit))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(v)
	if err == nil {
		if _, err = decoder.Token(); err == nil {
			err = errors.New("it has more than one JSON value")
		}
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return refusal.New(client.CodeInvalid, "the request is over the limit of %d MiB: upload many values as a list", limit>>20)
	} else if err != nil && !errors.Is(err, io.EOF) {
		return refusal.New(client.CodeInvalid, "the request is not valid: %v", err)
	}
	return nil
}
