package config

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The parsers in this file take trimmed text. Their errors complete a sentence
// that starts with the key, and never show the value, which may be a secret.

var errNotSingle = errors.New("must be a single value, not a list or an object")

// trimAll trims each text in place, and drops the empty ones.
func trimAll(texts []string) []string {
	for i := range texts {
		texts[i] = strings.TrimSpace(texts[i])
	}
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, errors.New("must be true or false")
}

// parseNumber accepts a finite number that is not negative.
func parseNumber(text string) (float64, bool) {
	f, err := strconv.ParseFloat(text, 64)
	return f, err == nil && f >= 0 && !math.IsInf(f, 0)
}

func parseInt(text string, least int) (int, error) {
	f, ok := parseNumber(text)
	if !ok || f != math.Trunc(f) || f < float64(least) || f > math.MaxInt32 {
		return 0, fmt.Errorf("must be a whole number from %d to %d", least, math.MaxInt32)
	}
	return int(f), nil
}

func parseCount(text string) (int, error) { return parseInt(text, 0) }

func parsePositive(text string) (int, error) { return parseInt(text, 1) }

// parseDuration accepts a duration such as "30s", or a number of units.
func parseDuration(text string, unit time.Duration) (time.Duration, error) {
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if f, ok := parseNumber(text); ok && f*float64(unit) < math.MaxInt64 {
		return time.Duration(math.Round(f * float64(unit))), nil
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, errors.New(`must be a number, or a duration such as "30s"`)
	}
	return d, nil
}

func parseMilliseconds(text string) (time.Duration, error) {
	return parseDuration(text, time.Millisecond)
}

func parseSeconds(text string) (time.Duration, error) { return parseDuration(text, time.Second) }

func parseTimeout(text string) (time.Duration, error) {
	timeout, err := parseMilliseconds(text)
	if err == nil && timeout == 0 {
		return 0, errors.New("must be more than 0")
	}
	return timeout, err
}

// parseSize accepts a number of bytes, or a size such as "16MiB", "16Mi" or "16 MB".
func parseSize(text string) (int64, error) {
	text = strings.TrimSuffix(strings.ToLower(text), "b")
	base, scale := 1000.0, 1.0
	if binary, ok := strings.CutSuffix(text, "i"); ok {
		text, base = binary, 1024
	}
	if i := strings.IndexAny(text, "kmgt"); i >= 0 && i == len(text)-1 {
		text, scale = text[:i], math.Pow(base, float64(1+strings.IndexByte("kmgt", text[i])))
	}
	f, ok := parseNumber(strings.TrimSpace(text))
	if f *= scale; !ok || f < 1 || f > 1<<53 || scale == 1 && f != math.Trunc(f) {
		return 0, errors.New(`must be a number of bytes above 0, or a size such as "16MiB"`)
	}
	return int64(f), nil
}

// parseSizeOrAuto returns 0 for "auto".
func parseSizeOrAuto(text string) (int64, error) {
	if text == "auto" {
		return 0, nil
	}
	return parseSize(text)
}

// parseLogLevel also accepts the numbers that mcp-cli writes.
func parseLogLevel(text string) (slog.Level, error) {
	switch strings.ToLower(text) {
	case "error", "0":
		return slog.LevelError, nil
	case "warn", "warning", "1":
		return slog.LevelWarn, nil
	case "info", "2":
		return slog.LevelInfo, nil
	case "debug", "3", "trace", "4":
		return slog.LevelDebug, nil
	}
	return 0, errors.New("must be error, warn, info, debug or trace, or 0 to 4 for the same")
}

// checkURL accepts no text, or an absolute URL with one of the schemes.
func checkURL(text string, schemes ...string) error {
	if u, err := url.Parse(text); text != "" && (err != nil || !slices.Contains(schemes, u.Scheme) || u.Host == "") {
		return fmt.Errorf("must be a valid URL that starts with %s://", strings.Join(schemes, ":// or "))
	}
	return nil
}

func parseListen(text string) (string, error) {
	if !strings.Contains(text, ":") { // a port alone stays on loopback
		text = "127.0.0.1:" + text
	}
	_, port, _ := net.SplitHostPort(text)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", errors.New("must be HOST:PORT, such as 127.0.0.1:7411")
	}
	return text, nil
}

func parsePublicURL(text string) (string, error) {
	if u, err := url.Parse(text); err == nil && u.User != nil || strings.ContainsAny(text, "?#") {
		return "", errors.New("must have no user, query or fragment")
	}
	return strings.TrimRight(text, "/"), checkURL(text, "http", "https")
}

func parseHost(text string) (string, error) {
	if strings.Contains(text, "/") {
		return "", errors.New("must hold host names, not URLs")
	}
	return strings.ToLower(text), nil
}

// parseOrigin returns an origin as a browser sends it.
func parseOrigin(text string) (string, error) {
	origin := strings.ToLower(strings.TrimSuffix(text, "/"))
	if _, host, _ := strings.Cut(origin, "://"); text != "*" && (host == "" || strings.ContainsAny(host, "/?#@")) {
		return "", errors.New("must hold origins such as https://app.example.com, with no path")
	}
	return origin, nil
}

func parseStore(text string) (string, error) {
	if text == "" || strings.EqualFold(text, "disk") {
		return "disk", nil
	}
	if checkURL(text, "redis", "rediss") != nil {
		return "", errors.New(`must be "disk", or a valid URL that starts with redis:// or rediss://`)
	}
	return text, nil
}
