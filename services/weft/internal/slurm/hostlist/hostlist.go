// Package hostlist reads and writes Slurm's lists of nodes, such as gpu[01-04,07],login.
package hostlist

import (
	"fmt"
	"strconv"
	"strings"
)

const (
	// maxHosts is the most names that a list may stand for.
	maxHosts = 100_000
	// maxDigits keeps a number within an int.
	maxDigits = 18
)

// Expand returns the names in a list, in order.
func Expand(list string) (hosts []string, _ error) {
	start, inBrackets := 0, false
	for i, c := range list + "," {
		switch {
		case c == '[' || c == ']':
			inBrackets = c == '['
		case (c == ',' || c == ' ' || c == '\n' || c == '\t') && (!inBrackets || i == len(list)):
			var ok bool
			if hosts, ok = expand(hosts, "", list[start:i]); !ok {
				return nil, fmt.Errorf("%q is no list of up to %d nodes, such as n[1-4,7],login", list, maxHosts)
			}
			start = i + 1
		}
	}
	return hosts, nil
}

// expand adds the names that start with the prefix and go on as the pattern does.
func expand(hosts []string, prefix, pattern string) (_ []string, ok bool) {
	before, rest, opens := strings.Cut(pattern, "[")
	ranges, after, closes := strings.Cut(rest, "]")
	switch {
	case opens != closes || strings.Contains(before, "]") || len(hosts) >= maxHosts:
		return nil, false
	case !opens && prefix+before == "":
		return hosts, true
	case !opens:
		return append(hosts, prefix+before), true
	}
	for item := range strings.SplitSeq(ranges, ",") {
		low, high, spans := strings.Cut(item, "-")
		if !spans {
			high = low
		}
		first, firstErr := strconv.ParseUint(low, 10, 63)
		last, lastErr := strconv.ParseUint(high, 10, 63)
		if firstErr != nil || lastErr != nil || last < first {
			return nil, false
		}
		for n := first; n <= last; n++ {
			if hosts, ok = expand(hosts, fmt.Sprintf("%s%s%0*d", prefix, before, len(low), n), after); !ok {
				return nil, false
			}
		}
	}
	return hosts, true
}

// Compress reverses [Expand]. It keeps the order, so only neighbours are joined.
func Compress(hosts []string) string {
	var items []string
	for len(hosts) > 0 {
		prefix, _ := split(hosts[0])
		var numbers []string
		for _, host := range hosts {
			p, digits := split(host)
			if p != prefix || digits == "" {
				break
			}
			numbers = append(numbers, digits)
		}
		if len(numbers) < 2 {
			items, hosts = append(items, hosts[0]), hosts[1:]
		} else {
			items, hosts = append(items, prefix+"["+joinRanges(numbers)+"]"), hosts[len(numbers):]
		}
	}
	return strings.Join(items, ",")
}

func split(host string) (prefix, digits string) {
	prefix = strings.TrimRight(host, "0123456789")
	if len(host)-len(prefix) > maxDigits {
		return host, ""
	}
	return prefix, host[len(prefix):]
}

func joinRanges(numbers []string) string {
	var items []string
	for len(numbers) > 0 {
		first, _ := strconv.Atoi(numbers[0]) // it is only digits
		n := 1
		for n < len(numbers) && numbers[n] == fmt.Sprintf("%0*d", len(numbers[0]), first+n) {
			n++
		}
		item := numbers[0]
		if n > 1 {
			item += "-" + numbers[n-1]
		}
		items, numbers = append(items, item), numbers[n:]
	}
	return strings.Join(items, ",")
}
