package main

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/weftrm/weft/services/internal/model/check"
)

// parseLabels checks the value of --partition, and reads those of a flag that gives attributes.
func parseLabels(partition, flag string, pairs []string) (map[string]string, error) {
	if !utf8.ValidString(partition) {
		return nil, fmt.Errorf("--partition: %.80q is not UTF-8", partition)
	}
	if err := check.Labels(partition, nil); err != nil {
		return nil, flagError(err)
	}
	attributes := map[string]string{}
	for _, text := range pairs {
		key, value, ok := strings.Cut(text, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		switch earlier, twice := attributes[key]; {
		case !ok || key == "" || !utf8.ValidString(text):
			return nil, fmt.Errorf("--%s: %.80q is not KEY=VALUE, such as disk=ssd", flag, text)
		case strings.ContainsAny(key, "!<>") || strings.Contains(value, "="): // as in a!=b, a==b and a=b,c=d
			return nil, fmt.Errorf("--%s: %.80q is not one KEY=VALUE; only = compares, and each pair needs its own --%[1]s", flag, text)
		case twice && earlier != value:
			return nil, fmt.Errorf("--%s: %.80q cannot be both %.80q and %.80q", flag, key, earlier, value)
		}
		attributes[key] = value
	}
	if err := check.Labels("", attributes); err != nil {
		return nil, fmt.Errorf("--%s: %w", flag, err)
	}
	return attributes, nil
}
